from dataclasses import replace

from micbench.runner.benches import Embedded
from micbench.sim.phones import built_in_phones

MOTO = replace(built_in_phones()[0], name="Moto", offset_m=0.0, agc=False)
OTHER = replace(MOTO, name="Other", offset_m=0.01, agc=True)


def changed(sim, **sections):
    settings = sim.bench_file()
    return Embedded(sim, settings | {name: settings.get(name, {}) | keys for name, keys in sections.items()})
