"""CTC's forward algorithm."""

from . import Float32Array2D, Float64Array2D, Int32Array2D, Kernel


@Kernel
def compute_ctc_probability(
    probabilities: Float32Array2D, labels: Int32Array2D, states: Float64Array2D
) -> float:
    """Return the probability of `labels` given `probabilities` (time steps, classes), over all alignments.

    Each row of `labels` (L, 2) holds two classes that stand for one character, or one class twice.
    `states` (L + 1, 2) must be zeros. Its row i accumulates the paths that end in label i - 1, and
    those that end in the blank after it.
    """
    states[0, 1] = 1
    for step in probabilities:
        for index in range(len(labels), 0, -1):
            label, alternative = labels[index - 1, 0], labels[index - 1, 1]
            is_repeat = index > 1 and labels[index - 2, 0] == label
            entering = states[index - 1, 1] + (0 if is_repeat else states[index - 1, 0])
            states[index, 1] = (states[index, 0] + states[index, 1]) * step[0]
            states[index, 0] = (states[index, 0] + entering) * (
                step[label] + (step[alternative] if alternative != label else 0)
            )
        states[0, 1] *= step[0]
    return states[-1, 0] + states[-1, 1]
