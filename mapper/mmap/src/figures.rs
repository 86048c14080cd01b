//! What is known of an executable and of a run, under the keys of the command's `--json`.

use serde_json::{Map, Value, json};

use crate::{
    DspStatistics, Executable, GpuStatistics, Interface, KernelStatistics, Loop, ScampKernel, Size,
    Statistics,
};

type Fields = Vec<(&'static str, Value)>;

impl Executable {
    /// The target, the sizes, the figures of the code, and what a run has `counted`.
    #[doc(hidden)]
    pub fn figures(&self, counted: Option<&Statistics>) -> Map<String, Value> {
        let Interface { inputs, outputs, states, .. } = self.interface();
        let ports = inputs.iter().chain(outputs).chain(states);
        let sizes = ports.filter_map(|port| Some((port.name.clone(), sides(self.sizes().get(&port.name)?))));
        let mut fields = vec![
            ("target", json!(self.target().name())),
            ("size", sides(self.size())),
            ("sizes", sizes.collect()),
        ];
        fields.extend(counted.into_iter().flat_map(of_run));
        fields.extend(self.instructions().into_iter().flat_map(|words| of_listing(self, words)));
        fields.extend(self.scamp_kernel().into_iter().flat_map(of_scamp));
        fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}

fn sides(size: Size) -> Value {
    json!([size.width(), size.height()])
}

fn of_run(counted: &Statistics) -> Fields {
    let mut fields = vec![
        ("cycles", json!(counted.cycles)),
        ("stall_cycles", json!(counted.stall_cycles)),
        ("io_cycles", json!(counted.io_cycles)),
        ("bound_cycles", json!(counted.bound_cycles)),
        ("bottleneck", json!(counted.bottleneck)),
        ("registers", counted.registers.iter().cloned().collect()),
        ("issued", counted.issued.iter().cloned().collect()),
        ("kernels", counted.kernels.iter().map(of_kernel).collect()),
    ];
    fields.extend(counted.dsp.iter().flat_map(of_dsp));
    fields.extend(counted.gpu.iter().flat_map(|gpu| of_gpu(counted, gpu)));
    fields
}

fn of_kernel(KernelStatistics { name, unit, mode, start, cycles }: &KernelStatistics) -> Value {
    json!({"name": name, "unit": unit.name(), "mode": mode.name(), "start": start, "cycles": cycles})
}

fn of_dsp(counted: &DspStatistics) -> Fields {
    vec![
        ("dma_bytes", json!(counted.dma_bytes)),
        ("stalls", counted.stalls.iter().cloned().collect()),
        ("slot_use", counted.slot_use.iter().map(|(slot, share)| (slot, share.fraction())).collect()),
        ("lane_use", json!(counted.lane_use.fraction())),
    ]
}

fn of_gpu(counted: &Statistics, gpu: &GpuStatistics) -> Fields {
    vec![
        ("draws", json!(gpu.draws)),
        ("traffic_bytes", json!(gpu.traffic_bytes)),
        ("cache_hits", json!(gpu.cache_hits.fraction())),
        ("stalls", counted.stalls.iter().cloned().collect()),
        ("slot_use", counted.slot_use.iter().map(|(slot, share)| (slot, share.fraction())).collect()),
    ]
}

fn of_listing(executable: &Executable, words: usize) -> Fields {
    let predicted = executable.predicted_cycles();
    let mut fields = vec![
        ("instructions", json!(words)),
        ("loops", executable.loops().iter().map(of_loop).collect()),
        ("predicted_cycles", json!(predicted)),
        ("prediction_depends_on_data", json!(predicted.map(|_| executable.prediction_depends_on_data()))),
    ];
    fields.extend(executable.shortage().map(|shortage| {
        let needs: Value = shortage.needs.iter().copied().collect();
        ("shortage", json!({"needs": needs, "predicted_cycles": shortage.predicted_cycles}))
    }));
    fields
}

fn of_loop(Loop { line, ii, min_ii, limit, .. }: &Loop) -> Value {
    json!({"file": *line.file, "line": line.number, "ii": ii, "min_ii": min_ii, "limit": limit})
}

fn of_scamp(kernel: &ScampKernel) -> Fields {
    vec![
        ("instructions", json!(kernel.instructions)),
        ("bus_steps", json!(kernel.bus_steps)),
        ("registers", json!({"analogue": kernel.registers})),
        ("margin", json!(kernel.margin)),
        ("gain", json!(kernel.gain)),
        ("largest_weight_errors", json!(kernel.largest_weight_errors)),
        ("total_weight_errors", json!(kernel.total_weight_errors)),
    ]
}
