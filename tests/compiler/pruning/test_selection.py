import numpy as np
from support.graphs import make_input, parse_graph

from e2vts.compiler.graph.canonicalization import normalize_graph
from e2vts.compiler.pruning.channel_groups import find_channel_groups
from e2vts.compiler.pruning.selection import select_by_l1_norm, select_by_output_error


def test_output_error_skips_duplicate_and_unread_filters_that_l1_norm_keeps():
    # Filters 0 and 1 are multiples of each other, and nothing reads filter 2.
    filters = np.float32([[9, 0, 0, 0], [8, 0, 0, 0], [0, 7, 0, 0], [0, 0, 1, 0]])[..., None, None]
    reader = np.float32([[1, 1, 0, 1]])[..., None, None]
    graph = parse_graph("x = Conv(image, u) y = Conv(x, v)", u=filters, v=reader)
    image = make_input(graph)
    graph = normalize_graph(graph, image)
    channels = find_channel_groups(graph, image)
    (group,) = channels.groups
    assert select_by_l1_norm(graph, channels, {"x": 2})[group.channel_ids].tolist() == [1, 1, 0, 0]
    is_kept = select_by_output_error(graph, channels, {"x": 2}, [image])
    assert is_kept[group.channel_ids].tolist() == [1, 0, 0, 1]
