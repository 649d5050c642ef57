"""What a manager reads first: what is predicted, how well, and what to beware of."""

from typing import NamedTuple

import numpy as np

from treerules.analysis.metrics import wilson
from treerules.reporting.quality import ClassQuality, NumberQuality
from treerules.reporting.subject import Subject, tested_features
from treerules.reporting.tallies import Tally, stability
from treerules.reporting.words import Words, count, number, percent, quoted, shown


class Tile(NamedTuple):
    label: str
    value: str
    details: tuple[str, ...] = ()
    is_alarming: bool = False


class Banner(NamedTuple):
    heading: str
    text: str


def lead(subject: Subject, w: Words) -> str:
    model, target = subject.model, subject.target
    classes = w.either([quoted(label) for label in target.classes], 80) if target.classes else ""
    features = w.counted("n_features", len(tested_features(model)))
    text = w(
        "lead_class" if classes else "lead_number", shown(target.name), classes, _size(subject, w), features
    )
    others = w("comma").join(quoted(own.name) for own in model.targets if own is not target)
    is_merged = subject.rules is not None and subject.rules is not model and not subject.is_approximate
    merged = w("merged", w.counted("n_rules", subject.rules.n_rules)) if subject.rules and is_merged else ""
    return w.sentences(text, merged, others and w("one_target", others, quoted(target.name)))


def banner(subject: Subject, w: Words) -> Banner | None:
    if subject.rules is None:
        return Banner(w("no_rules"), w("no_rules_targets" if subject.model.targets[1:] else "no_rules_help"))
    if not subject.is_approximate:
        return None
    sizes = (_size(subject, w), w.counted("n_rules", subject.rules.n_rules))
    what = w("stands_for", *sizes) if subject.is_summarised else w("extracted")
    return Banner(w("approximate"), w.sentences(what, w(*subject.fidelity) if subject.fidelity else ""))


def _size(subject: Subject, w: Words) -> str:
    model = subject.model
    return w.counted("n_trees", len(model.trees)) if model.trees[1:] else w.counted("n_rules", model.n_rules)


def basis(subject: Subject, training: Tally | None, data_name: str | None, w: Words) -> str:
    if subject.matrix is not None:
        rows = len(subject.matrix)
        known = 0 if subject.actual is None else int((~np.isnan(subject.actual)).sum())
        text = w("on_data", shown(data_name) if data_name else w("the_data"), w.counted("n_cases", rows))
        return w.sentences(text, w.counted("on_known", known) if 0 < known < rows else "")
    if training is None:
        return w("on_nothing")
    if subject.has_expected_counts:
        return w("on_expected", w.counted("n_cases", np.nansum(training.cases)))
    total = training.cases.sum()
    return w("on_partial") if np.isnan(total) else w("on_training", w.counted("n_cases", total))


def caveats(
    subject: Subject, training: Tally | None, data: Tally | None, is_judged: bool, w: Words
) -> list[str]:
    stale = 0 if training is None else int(np.isnan(training.cases).sum())
    found = [w("weighted")] if training is not None and (training.cases % 1 > 0).any() else []
    if subject.matrix is None:
        found += [w.counted("stale", stale)] if stale else []
        return [*found, w("flattered" if is_judged else "give_data")]
    if not is_judged:
        found.append(w("no_outcomes", shown(subject.target.name)))
    elif training and data and ((training.cases == data.cases) | np.isnan(training.cases)).all():
        found.append(w.sentences(w("same_data"), w("flattered")))
    else:
        found.append(w.sentences(w("on_ensemble") if subject.is_summarised else "", w("maybe_trained")))
    if training is None or stale:
        found.append(w.sentences(w.counted("stale", stale) if stale else "", w("no_drift")))
    for index in tested_features(subject.model):
        feature = subject.model.features[index]
        if feature.categories and (unseen := int((subject.matrix[:, index] == feature.unseen_code).sum())):
            found.append(w("unseen", shown(feature.name), w.counted("n_cases", unseen)))
    return found


def quality_tiles(
    subject: Subject, quality: ClassQuality | NumberQuality | None, focus: int, w: Words
) -> list[Tile]:
    if quality is None:
        return []
    if isinstance(quality, NumberQuality):
        error, low, high = quality.rmse
        return [
            Tile(w("rmse"), number(error), (w("interval", number(low), number(high)),) if low == low else ()),
            Tile(w("r2"), percent(quality.r2), (w("r2_help"),)),
            Tile(
                w("overall", shown(subject.target.name)),
                number(quality.mean),
                (w("spread", number(quality.spread)),),
            ),
        ]
    confusion, classes = quality.confusion, subject.target.classes
    totals, name, hits = confusion.sum(axis=1), subject.class_name(focus), confusion[focus, focus]
    right, *ends = map(percent, wilson(confusion.trace(), totals.sum()))
    baseline = w("baseline", quoted(classes[totals.argmax()]), percent(totals.max() / totals.sum()))
    tiles = [Tile(w("accuracy"), right, (w("interval", *ends), baseline))]
    if totals[focus]:
        said = confusion[:, focus].sum()
        precision = (w("precision", percent(hits / said)),) if said else ()
        tiles.append(
            Tile(
                w("recall", name),
                percent(hits / totals[focus]),
                (f"{count(hits)} / {count(totals[focus])}", *precision),
            )
        )
    if quality.auc == quality.auc:
        tiles.append(
            Tile(
                w("auc"),
                f"{quality.auc:.3f}",
                (w("auc_help"), *([w("auc_class", name)] if classes[2:] else [])),
            )
        )
    return tiles


def drift_tiles(training: Tally | None, data: Tally | None, w: Words) -> list[Tile]:
    if training is None or data is None or not training.cases.sum() > 0:
        return []
    index, noise = stability(training.cases, data.cases)
    level = (index >= 0.1) + (index > 0.25)
    details = (w(f"psi_{level}"), *([w("psi_noise", f"{noise:.2f}")] if noise >= 0.02 and index else []))
    return [Tile(w("psi"), f"{index:.3f}", details, level > 0)]
