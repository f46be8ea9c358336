from ._hub import hub_or_cache as hub_or_cache
