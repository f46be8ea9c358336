from ._embedding import word_vectors as word_vectors
from ._language import LanguageModel as LanguageModel
from ._language import Server as Server
from ._linear import BagOfWords as BagOfWords
from ._vectors import Vectors as Vectors
