import torch
from support.training import create_task_and_batch, create_tiny_recognizer

from e2vts.models.data.dataset import Dataset
from e2vts.models.synthetic.generator import SyntheticDataGenerator
from e2vts.models.training.tasks.recognition import RecognitionTask
from e2vts.runtime.specs import PRINTABLE_ASCII, RecognizerSpec


def test_batch_augmentation_changes_pixels_and_keeps_their_structure():
    task, (crops, labels) = create_task_and_batch(create_tiny_recognizer(PRINTABLE_ASCII))
    crops = crops.float().repeat(8, 1, 1, 1)
    augmented, augmented_labels = task.augment_batch((crops, labels))
    assert augmented_labels is labels
    assert ((augmented - crops).abs().mean((1, 2, 3)) > 0.01).float().mean() > 0.6
    correlations = torch.cosine_similarity(augmented.mean(1).flatten(1), crops.mean(1).flatten(1))
    assert correlations.abs().median() > 0.85


def test_a_teacher_with_a_smaller_alphabet_is_mapped_to_the_students_classes():
    teacher = create_tiny_recognizer("ba")
    task = RecognitionTask(RecognizerSpec("aäb"), Dataset(), SyntheticDataGenerator.for_testing(), teacher)
    batch = torch.randn(2, 3, 32, 40), torch.tensor([[1, 3, 0], [1, 2, 0]])
    targets, weights = task.compute_teacher_targets(batch)
    torch.testing.assert_close(targets["logits"][..., [0, 3, 1]], teacher.network(batch[0])[0])
    assert (targets["logits"].softmax(-1)[..., 2] == 0).all() and weights.tolist() == [1, 0]
    assert task.compute_distillation_loss(targets, targets, weights) == 0
    assert task.compute_distillation_loss({"logits": torch.zeros(2, 9, 4)}, targets, weights) > 0
