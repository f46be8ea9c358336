from ._encoder_decoder import EncoderDecoder as EncoderDecoder
from ._hub import hub_or_cache as hub_or_cache
from ._parts import in_memory as in_memory
from ._parts import load_encoder as load_encoder
from ._parts import load_parts as load_parts
from ._tokens import tokenize as tokenize
from ._transformer import Transformer as Transformer
