from ._context_cite import ContextCite as ContextCite
