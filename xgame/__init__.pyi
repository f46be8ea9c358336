from ._base.abilities import ClassifierAbilities as ClassifierAbilities
from ._base.abilities import ExplainerAbilities as ExplainerAbilities
from ._base.abilities import LaypersonAbilities as LaypersonAbilities
from ._base.abilities import MetricAbilities as MetricAbilities
from ._base.abilities import TaskAbilities as TaskAbilities
from ._base.documents import Document as Document
from ._base.errors import UsageError as UsageError
from ._base.errors import XgameError as XgameError
from ._base.feedback import notice as notice
from ._base.options import ClassifierKeywords as ClassifierKeywords
from ._base.options import ClassifierOptions as ClassifierOptions
<<<<<<< HEAD
from ._base.options import ColumnKeywords as ColumnKeywords
from ._base.options import Keywords as Keywords
=======
from ._base.options import DataOptions as DataOptions
>>>>>>> next
from ._base.protocols import Classifier as Classifier
from ._base.protocols import Decision as Decision
from ._base.protocols import Layperson as Layperson
from ._base.protocols import Message as Message
from ._base.protocols import NoPrediction as NoPrediction
from ._base.protocols import Selection as Selection
from ._base.protocols import Task as Task
from ._base.protocols import TokenClassifier as TokenClassifier
from ._base.protocols import Tokens as Tokens
from ._base.protocols import TokenTask as TokenTask
from ._base.words import split_words as split_words
from ._base.words import word_spans as word_spans
from ._data.dataset import Columns as Columns
from ._data.dataset import Dataset as Dataset
from ._data.dataset import Source as Source
from ._data.dataset import Split as Split
from ._data.reading import read_data as read_data
from ._engine.checks import Finding as Finding
from ._engine.metrics import Metric as Metric
from ._engine.trials import Trial as Trial
from ._model.batch import Batch as Batch
from ._model.batch import Explainer as Explainer
from ._model.loading import load_classifier as load_classifier
from ._model.loading import predict as predict
from ._plugins.hooks import Entry as Entry
from ._plugins.hooks import hookimpl as hookimpl
from ._plugins.registry import list_plugins as list_plugins
from ._results.run import Run as Run
from ._results.run import Unsaved as Unsaved
from ._results.run import load as load
from ._results.types import Comparison as Comparison
from ._results.types import Conclusion as Conclusion
from ._results.types import MetricComparison as MetricComparison
from ._results.types import MetricValue as MetricValue
from ._results.types import Result as Result
from ._results.types import Word as Word
from ._run.evaluate import evaluate as evaluate
from ._run.explain import Explanation as Explanation
from ._run.explain import explain as explain

__version__: str
