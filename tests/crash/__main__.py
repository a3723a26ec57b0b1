import argparse

from tests.crash import drill

parser = argparse.ArgumentParser(description=drill.__doc__)
parser.add_argument("--kills", type=int, default=1000, help="random kills, after one at each moment")
parser.add_argument("--seed", type=int, default=1)
arguments = parser.parse_args()
runs, kills, moments = drill.drill(arguments.kills, arguments.seed, every_commit=True)
print(f"{moments} moments around commits, {runs} runs, {kills} kills: every run ended like the calm one")
