from ._cheats import Cheat as Cheat
