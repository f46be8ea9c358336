"""Matrix products are left to torch. This goes with its last import, in xgame_laypeople."""

from contextlib import nullcontext

quick_products = nullcontext
