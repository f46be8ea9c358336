from ._plan import create as create
from ._scores import score as score
from ._server import serve as serve
from ._sheets import export_sheets as export_sheets
from ._sheets import import_sheets as import_sheets
