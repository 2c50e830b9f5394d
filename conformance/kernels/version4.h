// Follows the prelude under code object version 4, which has the sizes of the grid only in the dispatch packet.
typedef struct {
  ushort header;
  ushort dimensions;
  ushort group_size[3];
  ushort reserved;
  uint grid_size[3];
} Packet;

#define PACKET ((constant Packet *)__builtin_amdgcn_dispatch_ptr())
#define GLOBAL_OFFSET ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())

#undef get_work_dim
#undef get_num_groups
#undef get_global_id
#undef get_local_size
#define get_work_dim() ((uint)PACKET->dimensions)
#define get_num_groups(d) ((get_global_size(d) + PACKET->group_size[d] - 1) / PACKET->group_size[d])
#define get_global_id(d) (GLOBAL_OFFSET[d] + get_group_id(d) * PACKET->group_size[d] + get_local_id(d))
#define get_local_size(d) \
  min((size_t)PACKET->group_size[d], get_global_size(d) - get_group_id(d) * PACKET->group_size[d])
