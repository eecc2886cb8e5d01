"""Every rule, in the order of its findings. A rule gives the findings of one pipeline."""

from collections.abc import Callable, Iterable, Sequence

from feedline.checks.checked_pipeline import CheckedPipeline
from feedline.checks.finding import Finding
from feedline.checks.row_reader import RowReader
from feedline.checks.rules import (
    bad_values,
    caches,
    classes,
    conversations,
    evaluation,
    file_columns,
    folders,
    geometry,
    global_randomness,
    label_mix,
    language,
    leaks,
    mask_roles,
    one_hot,
    padding,
    pixel_scales,
    pixels,
    running,
    shapes,
    shards,
    shuffle_order,
    sound,
    weights,
    zips,
)
from feedline.errors import FeedlineError
from feedline.plan import Node

GRAPH_RULES: tuple[Callable[[CheckedPipeline], Iterable[Finding]], ...] = (
    caches.frozen_randomness,
    caches.endless_input,
    shuffle_order.after_batch,
    shuffle_order.after_repeat,
    leaks.split_after_shuffle,
    leaks.split_after_copies,
    evaluation.random_transforms,
    evaluation.dropped_rows,
    zips.misaligned,
    zips.unequal_lengths,
    shards.uneven,
    shards.filtered,
    geometry.annotations_left_behind,
    mask_roles.decoded_as_photo,
    pixels.by_schema,
    pixel_scales.unlike_training,
    folders.not_classes,
    folders.without_rows,
    classes.sorted_as_text,
    classes.numbered_apart,
    weights.too_few,
    weights.after_shuffle,
    weights.not_the_shares,
    running.passed_over,
    padding.with_a_word,
    sound.rates,
)
"""They read no row."""

SAMPLED_RULES: tuple[Callable[[CheckedPipeline, RowReader], Iterable[Finding]], ...] = (
    zips.unequal_counts,
    weights.too_few_for_a_stream,
    weights.not_the_shares_of_streams,
    pixels.by_values,
    pixel_scales.unlike_training_by_values,
    label_mix.small_buffer,
    label_mix.unshuffled,
    classes.missing_from_a_side,
    classes.imbalance,
    global_randomness.two_results,
    file_columns.misread,
    bad_values.unreadable,
    running.failures_and_notices,
    shapes.unequal_in_a_batch,
    sound.rates_of_files,
    language.start_tokens,
    language.end_tokens,
    language.learnt_rows,
    language.cut_answers,
    language.learnt_padding,
    bad_values.not_finite,
    leaks.identical_files,
)


def mendable(
    error: FeedlineError, rows: Node, columns: Sequence[str], reader: RowReader | None
) -> Finding | None:
    """For an error with a plain fix. `rows` reach the node at fault, and it lists `columns`."""
    rules = (one_hot.missing, file_columns.missing, conversations.split_up)
    return next(filter(None, (rule(error, rows, columns, reader) for rule in rules)), None)
