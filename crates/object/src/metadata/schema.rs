//! The keys that metadata is known to have. Others are allowed, and are kept.

#[derive(Clone, Copy)]
pub(super) enum Schema {
    Any,
    Text,
    OneOf(&'static [&'static str]),
    Integer,
    Boolean,
    /// Items of one schema, and how many if that is fixed.
    List(&'static Schema, Option<usize>),
    Map {
        required: Keys,
        optional: Keys,
    },
}

type Keys = &'static [(&'static str, Schema)];

use Schema::{Boolean, Integer, List, Map, OneOf, Text};

pub(super) const DOCUMENT: Schema = Map {
    required: &[("amdhsa.version", List(&Integer, Some(2))), ("amdhsa.kernels", List(&KERNEL, None))],
    optional: &[("amdhsa.printf", List(&Text, None)), ("amdhsa.target", Text)],
};

const KERNEL: Schema = Map {
    required: &[
        (".name", Text),
        (".symbol", Text),
        (".kernarg_segment_size", Integer),
        (".kernarg_segment_align", Integer),
        (".group_segment_fixed_size", Integer),
        (".private_segment_fixed_size", Integer),
        (".wavefront_size", Integer),
        (".sgpr_count", Integer),
        (".vgpr_count", Integer),
        (".max_flat_workgroup_size", Integer),
    ],
    optional: &[
        (".args", List(&ARGUMENT, None)),
        (".language", OneOf(&["OpenCL C", "OpenCL C++", "HCC", "HIP", "OpenMP", "Assembler"])),
        (".language_version", List(&Integer, Some(2))),
        (".reqd_workgroup_size", List(&Integer, Some(3))),
        (".workgroup_size_hint", List(&Integer, Some(3))),
        (".vec_type_hint", Text),
        (".device_enqueue_symbol", Text),
        (".uses_dynamic_stack", Boolean),
        (".sgpr_spill_count", Integer),
        (".vgpr_spill_count", Integer),
        (".uniform_work_group_size", Integer),
    ],
};

const ACCESS: Schema = OneOf(&["read_only", "write_only", "read_write"]);

const ARGUMENT: Schema = Map {
    required: &[(".size", Integer), (".offset", Integer), (".value_kind", VALUE_KIND)],
    optional: &[
        (".name", Text),
        (".type_name", Text),
        (".pointee_align", Integer),
        (".address_space", OneOf(&["private", "global", "constant", "local", "generic", "region"])),
        (".access", ACCESS),
        (".actual_access", ACCESS),
        (".is_const", Boolean),
        (".is_restrict", Boolean),
        (".is_volatile", Boolean),
        (".is_pipe", Boolean),
    ],
};

const VALUE_KIND: Schema = OneOf(&[
    "by_value",
    "global_buffer",
    "dynamic_shared_pointer",
    "sampler",
    "image",
    "pipe",
    "queue",
    "hidden_block_count_x",
    "hidden_block_count_y",
    "hidden_block_count_z",
    "hidden_group_size_x",
    "hidden_group_size_y",
    "hidden_group_size_z",
    "hidden_remainder_x",
    "hidden_remainder_y",
    "hidden_remainder_z",
    "hidden_global_offset_x",
    "hidden_global_offset_y",
    "hidden_global_offset_z",
    "hidden_grid_dims",
    "hidden_none",
    "hidden_printf_buffer",
    "hidden_hostcall_buffer",
    "hidden_heap_v1",
    "hidden_default_queue",
    "hidden_completion_action",
    "hidden_multigrid_sync_arg",
    "hidden_dynamic_lds_size",
    "hidden_private_base",
    "hidden_shared_base",
    "hidden_queue_ptr",
]);

impl Schema {
    pub fn of_key(self, key: &str) -> Self {
        let Map { required, optional } = self else { return Self::Any };
        required.iter().chain(optional).find(|(name, _)| *name == key).map_or(Self::Any, |&(_, schema)| schema)
    }

    pub fn description(self) -> String {
        match self {
            Self::Any => "a value".into(),
            Text => "text".into(),
            OneOf(choices) => format!("one of {}", choices.join(", ")),
            Integer => "an integer".into(),
            Boolean => "`true` or `false`".into(),
            List(_, None) => "a list".into(),
            List(_, Some(length)) => format!("a list of {length}"),
            Map { .. } => "a map".into(),
        }
    }
}
