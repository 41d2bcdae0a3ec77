"""CuBIE, timed by the CUDA events around its kernels."""

import cubie
import numpy as np
from cubie.cache_root import set_cache_root

from bench.places import CACHE
from bench.sharing import share_work
from bench.solver import Setting, Solution, Solver, is_plain
from bench.workload import Batch, Floats


class Cubie(Solver):
    def version(self) -> str:
        return str(cubie.__version__)

    def methods(self) -> list[str]:
        if not is_plain(self.workload):
            return []
        if self.workload.fixed:
            return [self.workload.fixed["method"]]
        if self.workload.stiff:
            return ["rodas5p", "rodas6p", "rodas3p", "radau_iia_5", "radau_iia_9"]
        return ["tsit5", "cash-karp-54", "vern7", "dop853"]

    def tunings(self) -> list[str]:
        return ["", "optimized"]  # as it comes, and after its own search of launch settings

    def solve(self, setting: Setting, batch: Batch, repeats: int) -> Solution:
        workload, equations = self.workload, self.workload.equations
        initial, values = workload.inputs(batch.runs)
        problem = {
            "initial_values": dict(zip(map(str, equations.y), initial.T, strict=True)),
            "parameters": dict(zip(map(str, equations.coefficients), values.T, strict=True)),
            "duration": workload.duration,
        }
        solver = self._solver(setting)
        if setting.tuning:
            solver.optimize(**problem, verbose=False)
        times = []
        for _ in range(1 + repeats):
            result = solver.solve(**problem)
            kernels = [event for event in solver.kernel._cuda_events if event.name.startswith("kernel_chunk")]
            times.append(sum(event.elapsed_time_ms() for event in kernels) / 1e3)
        return Solution(
            self._outputs(result, batch), int(np.count_nonzero(result.status_codes)), min(times[1:])
        )

    def _solver(self, setting: Setting) -> cubie.Solver:
        workload, equations = self.workload, self.workload.equations
        set_cache_root(CACHE / "cubie")
        parts, rates = share_work(equations.rates)
        lines = [f"{symbol} = {value}" for symbol, value in parts]
        lines += [f"d{y} = {rate}" for y, rate in zip(equations.y, rates, strict=True)]
        system = cubie.create_ODE_system(
            lines,
            precision=np.float32 if workload.precision == "f32" else np.float64,
            states=dict.fromkeys(map(str, equations.y), 0.0),
            parameters=dict.fromkeys(map(str, equations.coefficients), 0.0),
        )
        options: dict[str, object] = {"rtol": setting.rtol, "atol": setting.rtol * workload.atol_ratio}
        if workload.fixed:
            options = {"step_controller": "fixed", "dt": workload.fixed["step"]}
        return cubie.Solver(
            system, setting.method, time_logging_level="silent", **options, **self._recording()
        )

    def _recording(self) -> dict[str, object]:
        workload = self.workload
        names, interval = (
            [f"y{place}" for place in workload.watched_places],
            workload.duration / workload.samples,
        )
        if workload.summarised:
            return {
                "output_types": ["mean", "max"],
                "summarise_variables": names,
                "sample_summaries_every": interval,
                "summarise_every": workload.duration,
            }
        return {"output_types": ["state"], "save_variables": names, "save_every": interval}

    def _outputs(self, result: cubie.batchsolving.SolveResult, batch: Batch) -> Floats:
        if self.workload.summarised:
            summaries = result.as_numpy_per_summary
            return np.concatenate([summaries[kind][-1][:, batch.scored] for kind in ("mean", "max")]).T
        # CuBIE orders the states by name, and also saves the start.
        saved = [label.split()[0] for label in result.time_domain_legend.values()]
        columns = [saved.index(f"y{place}") for place in self.workload.watched_places]
        samples = result.state[1:, :, batch.scored][:, columns]
        return np.asarray(self.workload.outputs(samples.transpose(2, 0, 1)), np.float64)
