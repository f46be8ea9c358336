from ._evaluation import evaluate as evaluate
from ._evaluation import explain as explain
from ._protocols import Layperson as Layperson
from ._protocols import Lesson as Lesson
from ._protocols import Round as Round
from ._protocols import Translator as Translator
from ._view import View as View
