//! What `exec --stats` writes.

use std::time::Duration;

use serde_json::json;
use wavesmith::exec::Totals;
use wavesmith_diagnostics::printable;

/// A library's templates have names of thousands of letters.
const MAX_NAME: usize = 100;

pub fn shortened(name: &str) -> String {
    let more = if name.chars().count() > MAX_NAME { "..." } else { "" };
    format!("{:.MAX_NAME$}{more}", printable(name))
}

pub fn table(kernels: &[Totals], names_gpus: bool) -> String {
    let row = |Totals { name, gpu, dispatches, waves, wave_instructions, elapsed }: &Totals| {
        let gpu = if names_gpus { format!(" {gpu:>4}") } else { String::new() };
        let seconds = elapsed.as_secs_f64();
        format!("\n{dispatches:>10} {waves:>12} {wave_instructions:>17} {seconds:>9.3}{gpu}  {}", shortened(name))
    };
    let gpu = if names_gpus { "  GPU" } else { "" };
    format!("dispatches        waves wave instructions   seconds{gpu}  kernel")
        + &kernels.iter().map(row).collect::<String>()
}

/// The totals have the names that `run --stats` gives them.
pub fn json(kernels: &[Totals]) -> String {
    let each = kernels.iter().map(|Totals { name, gpu, dispatches, waves, wave_instructions, elapsed }| {
        json!({
            "name": name,
            "gpu": gpu,
            "dispatches": dispatches,
            "wave_instructions": wave_instructions,
            "seconds": elapsed.as_secs_f64(),
            "waves": waves,
        })
    });
    let whole = json!({
        "wave_instructions": kernels.iter().map(|kernel| kernel.wave_instructions).sum::<u64>(),
        "seconds": kernels.iter().map(|kernel| kernel.elapsed).sum::<Duration>().as_secs_f64(),
        "waves": kernels.iter().map(|kernel| kernel.waves).sum::<u64>(),
        "kernels": each.collect::<Vec<_>>(),
    });
    format!("{whole:#}\n")
}
