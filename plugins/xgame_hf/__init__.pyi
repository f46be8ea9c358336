from ._encoder_decoder import EncoderDecoder as EncoderDecoder
from ._hub import hub_or_cache as hub_or_cache
from ._parts import load_encoder as load_encoder
