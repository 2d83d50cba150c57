"""Makes a real scikit-learn object from a `Saved` one, across versions. Enter at `rebuild`.

Only the classes named here are made, by their own constructors, and only numbers and text go
into them. The predicting is all the library's: nothing here knows of `Forest`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn import dummy, ensemble, multiclass, multioutput, preprocessing, tree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree._tree import NODE_DTYPE, Tree

from flashforest.readers.containers.saved import Saved
from flashforest.readers.sklearn.boosting import baseline, loss_of, value_link
from flashforest.readers.sklearn.categories import categorical_flags, encoder_levels, is_text
from flashforest.readers.sklearn.combined import uses_real_samme, voting_weights
from flashforest.readers.sklearn.fields import library_version
from flashforest.verifying.oracles import OracleUnavailable

#: The plain fields that predicting reads, of all the classes together.
_COPIED = (
    *("n_features_in_", "n_outputs_", "n_classes_", "classes_", "splitter"),
    *("learning_rate", "offset_", "max_samples_", "_max_features", "estimators_features_"),
    *("is_categorical_", "_strategy", "class_prior_", "constant_"),
    *("with_mean", "with_std", "with_centering", "with_scaling", "clip", "feature_range"),
    *("mean_", "center_", "scale_", "min_"),
)
_HISTOGRAM_LOSSES = {"IdentityLink": "squared_error", "LogLink": "poisson"}
_TREES_HAVE_CATEGORIES = "split_kind" in NODE_DTYPE.names


def rebuild(saved: Saved) -> Any:
    """The fitted estimator or scaler that `saved` describes."""
    homes = [home for home in (tree, ensemble, preprocessing, dummy) if hasattr(home, saved.name)]
    made = getattr(homes[0], saved.name)()
    if saved.get("clip") and not hasattr(made, "clip"):
        raise OracleUnavailable(f"{saved.name} cannot clip in scikit-learn {sklearn.__version__}")
    for key in _COPIED:
        if key in saved.state:
            setattr(made, key, saved.get(key))
    if homes[0] is tree:
        made.tree_ = _tree(saved)
    elif saved.name.startswith("HistGradientBoosting"):
        _fill_histogram_boosting(made, saved)
    elif saved.name.startswith("GradientBoosting"):
        _fill_gradient_boosting(made, saved)
    elif homes[0] is ensemble:
        made.estimators_ = [rebuild(each) for each in saved.get("estimators_")]
        made.n_estimators = len(made.estimators_)
    if not saved.name.startswith("Hist"):
        _fill_categories(made, saved)
    if saved.name == "IsolationForest":
        _fill_isolation_forest(made)
    return made


def rebuild_around(saved: Saved, members: list[Any]) -> Any:
    """An estimator that is made of others. `members` need only predict as estimators do."""
    if saved.name.startswith("Voting"):
        named = [(str(at), each) for at, each in enumerate(members)]
        made = getattr(ensemble, saved.name)(named, weights=voting_weights(saved))
        if saved.name == "VotingClassifier":
            made.voting, made.le_ = "soft", preprocessing.LabelEncoder()
            made.le_.classes_ = saved.get("classes_")
    elif saved.name == "OneVsRestClassifier":
        made = multiclass.OneVsRestClassifier(dummy.DummyClassifier())
        made.label_binarizer_ = preprocessing.LabelBinarizer().fit(np.eye(len(members), dtype=int))
        members = [_Classifier(each) for each in members]
    elif saved.name.startswith("MultiOutput"):
        made = getattr(multioutput, saved.name)(dummy.DummyClassifier())
    else:
        made = getattr(ensemble, saved.name)(n_estimators=len(members))
        if saved.name == "AdaBoostClassifier":
            _set_algorithm(made, saved)
    for key in ("classes_", "n_classes_", "estimator_weights_", "estimators_features_"):
        if key in saved.state and not hasattr(type(made), key):
            setattr(made, key, saved.get(key))
    made.estimators_ = members
    return made


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """OneVsRestClassifier cuts at one half only for what it knows to be a classifier."""

    def __init__(self, member: Any) -> None:
        self.member, self.predict_proba = member, member.predict_proba


def as_installed(saved: Saved) -> Saved:
    """An empty object of the same class from the installed version, to ask how that behaves."""
    return Saved(saved.origin, state={"_sklearn_version": sklearn.__version__})


def _set_algorithm(made: Any, saved: Saved) -> None:
    if library_version(as_installed(saved)) < (1, 6):
        made.algorithm = "SAMME.R" if uses_real_samme(saved) else "SAMME"
    elif uses_real_samme(saved):
        raise OracleUnavailable(
            f"scikit-learn {sklearn.__version__} no longer has SAMME.R; verify with one before 1.6"
        )
    if not uses_real_samme(saved) and library_version(saved) < (1, 3, 1):
        raise OracleUnavailable("AdaBoost's probabilities changed in scikit-learn 1.3.1")


def _fill_isolation_forest(made: Any) -> None:
    trees = [each.tree_ for each in made.estimators_]
    made._max_samples = made.max_samples_
    made._average_path_length_per_tree = [_average_path_length(t.n_node_samples) for t in trees]
    made._decision_path_lengths = [each.compute_node_depths() for each in trees]


def _table(nodes: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`nodes` in the installed version's record type."""
    table = np.zeros(len(nodes), dtype)
    for name in set(nodes.dtype.names or ()) & set(dtype.names or ()):
        is_flag = name.startswith(("is_", "missing_"))
        table[name] = nodes[name] != 0 if is_flag else nodes[name]
    return table


def _tree(estimator: Saved) -> Any:
    saved = estimator.field("tree_", Saved)
    values = np.array(saved.numbers("values"), np.float64, order="C")
    if estimator.name.endswith("Classifier") and library_version(estimator) < (1, 4):
        values /= values.sum(axis=2, keepdims=True)  # which predict_proba did at the time
    count, outputs, classes = values.shape
    features = estimator.field("n_features_in_", int)
    # The numbers of categories matter only to training.
    categories = [np.full(features, -1, np.intp)] if _TREES_HAVE_CATEGORIES else []
    made = Tree(features, np.full(outputs, classes, np.intp), outputs, *categories)
    nodes = _table(saved.get("nodes"), NODE_DTYPE)
    # The library indexes by every node's children, and `load` checked only the reachable ones.
    children = np.r_[nodes["left_child"], nodes["right_child"]]
    if children.min() < -1 or children.max() >= count:
        raise saved.damaged("nodes")
    made.__setstate__({"max_depth": count, "node_count": count, "nodes": nodes, "values": values})
    return made


def _fill_categories(made: Any, saved: Saved) -> None:
    """A forest's encoder serves all its trees, which have none of their own."""
    made.is_categorical_ = made._preprocessor = None
    if levels := encoder_levels(saved):
        if not _TREES_HAVE_CATEGORIES:
            raise OracleUnavailable(f"scikit-learn {sklearn.__version__} has no categorical trees")
        made.is_categorical_ = categorical_flags(saved)
        made._preprocessor = _preprocessor(made.is_categorical_, levels)


def _fill_gradient_boosting(made: Any, saved: Saved) -> None:
    grid = saved.field("estimators_", np.ndarray)
    made.estimators_ = np.frompyfunc(rebuild, 1, 1)(grid)
    made.n_trees_per_iteration_ = grid.shape[1]
    start = saved.get("init_")
    made.init_ = "zero" if isinstance(start, str) else rebuild(start)
    if loss_of(saved).name == "ExponentialLoss":
        made.loss = "exponential"
    made._loss = made._get_loss(sample_weight=None)
    is_certain = getattr(made.init_, "_strategy", None) == "most_frequent"
    if is_certain and saved.get("_sklearn_version") != sklearn.__version__:
        raise OracleUnavailable("versions of scikit-learn differ in how they clip this init")


def _fill_histogram_boosting(made: Any, saved: Saved) -> None:
    # The private classes that it is made of come from a sample, and so need no import.
    classes = len(made.classes_) if saved.name.endswith("Classifier") else 0
    made.loss = "log_loss" if classes else _HISTOGRAM_LOSSES.get(value_link(saved), "")
    if not made.loss or loss_of(saved).name == "ExponentialLoss":
        raise OracleUnavailable(f"scikit-learn has no name for the loss {loss_of(saved).name}")
    target = np.arange(max(2, classes)) + 1
    sample = type(made)(loss=made.loss, max_iter=1).fit(target[:, None], target)
    like = sample._predictors[0][0]
    made._predictors = [
        [_predictor(each, like) for each in trees] for trees in saved.get("_predictors")
    ]
    made.n_trees_per_iteration_ = len(made._predictors[0])
    made._baseline_prediction = baseline(saved)[None]
    made._loss, made._bin_mapper, made._preprocessor = sample._loss, sample._bin_mapper, None

    is_categorical, known = np.zeros(made.n_features_in_, np.bool_), []
    if made.is_categorical_ is not None:
        is_categorical = made.is_categorical_ = made.is_categorical_.astype(np.bool_)
        known = saved.field("_bin_mapper", Saved).field("bin_thresholds_", list)
    if levels := encoder_levels(saved):
        made._preprocessor = _preprocessor(is_categorical, levels)
        is_categorical = np.arange(made.n_features_in_) < len(levels)
        known = [np.arange(len(each), dtype=np.float64) for each in levels.values()]
    made._bin_mapper.is_categorical_ = is_categorical.astype(np.uint8)
    made._bin_mapper.bin_thresholds_ = known


def _predictor(saved: Saved, like: Any) -> Any:
    bitsets = np.array(saved.numbers("raw_left_cat_bitsets"), np.uint32).reshape(-1, 8)
    return type(like)(_table(saved.get("nodes"), like.nodes.dtype), bitsets, bitsets)


def _preprocessor(is_categorical: NDArray[np.bool_], levels: dict[int, list[Any]]) -> Any:
    """An encoder like the model's own, fitted on rows that hold each category or its code."""
    rows = np.full((max(map(len, levels.values())) + 1, len(is_categorical)), np.nan)
    for feature, each in levels.items():
        rows[: len(each), feature] = range(len(each)) if is_text(each) else each
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    parts = [
        ("categorical", encoder, is_categorical),
        ("numerical", "passthrough", ~is_categorical),
    ]
    return ColumnTransformer(parts).fit(rows)
