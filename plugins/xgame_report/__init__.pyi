from ._csv import csv_text as csv_text
from ._exports import export as export
from ._figures import figure as figure
from ._marks import write_marked as write_marked
from ._pages import percent as percent
from ._pages import render as render
