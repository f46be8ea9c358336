from ._planning import create as create
from ._scoring import score as score
from ._serving import serve as serve
from ._sheets import export_sheets as export_sheets
from ._sheets import import_sheets as import_sheets
