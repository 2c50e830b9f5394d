// Several GPUs, virtual memory and XNACK. Each probe says what it needs of `exec`.
#include "probe.hpp"

static int device_count() {
  int count = 0;
  OK(hipGetDeviceCount(&count));
  return count;
}

static void enable_all_peers(int devices) {
  for (int own = 0; own < devices; own++) {
    OK(hipSetDevice(own));
    for (int other = 0; other < devices; other++)
      if (other != own) OK(hipDeviceEnablePeerAccess(other, 0));
  }
}

// What one GPU of a ring owns. Its neighbour writes `inbox`, and then counts `arrived` up.
struct Station {
  int *values, *inbox;
  unsigned* arrived;
};

// A ring all-reduce in one kernel for each GPU, as RCCL has it: the kernels run at once and wait for each other. The
// first lap adds each chunk up, and the second hands the sums round.
__global__ void ring_all_reduce(Station own, Station next, int rank, int ranks, int chunk) {
  for (int step = 0; step < 2 * (ranks - 1); step++) {
    const int sent = (rank - step + 2 * ranks) % ranks, received = (sent - 1 + ranks) % ranks;
    for (int i = threadIdx.x; i < chunk; i += blockDim.x) next.inbox[step * chunk + i] = own.values[sent * chunk + i];
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) {
      __hip_atomic_store(next.arrived, step + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
      while (__hip_atomic_load(own.arrived, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) <= unsigned(step)) {
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < chunk; i += blockDim.x) {
      int& value = own.values[received * chunk + i];
      value = own.inbox[step * chunk + i] + (step < ranks - 1 ? value : 0);
    }
    __syncthreads();
  }
}

// Needs two GPUs or more.
PROBE(all_reduce) {
  const int ranks = device_count(), chunk = 1000, size = ranks * chunk;
  EXPECT(ranks >= 2);
  enable_all_peers(ranks);
  std::vector<Station> ring;
  std::vector<int> sums(size);
  for (int rank = 0; rank < ranks; rank++) {
    OK(hipSetDevice(rank));
    std::vector<int> values(size);
    for (int i = 0; i < size; i++) sums[i] += values[i] = (rank + 1) * i + rank;
    ring.push_back({upload(values), upload(std::vector<int>(2 * size)), upload(std::vector<unsigned>(1))});
  }
  for (int rank = 0; rank < ranks; rank++) {
    OK(hipSetDevice(rank));
    ring_all_reduce<<<1, 256>>>(ring[rank], ring[(rank + 1) % ranks], rank, ranks, chunk);
    OK(hipGetLastError());
  }
  for (int rank = 0; rank < ranks; rank++) {
    OK(hipSetDevice(rank));
    EXPECT(download(ring[rank].values, size) == sums);
  }
}

// Needs two GPUs. Copies work without peer access, in every direction and from every stream.
PROBE(copies_between_devices) {
  OK(hipSetDevice(0));
  int *first = counting(), *pinned, *managed;
  OK(hipHostMalloc(&pinned, BYTES));
  OK(hipMallocManaged(&managed, BYTES));
  OK(hipSetDevice(1));
  int* second = upload(std::vector<int>(N));
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  OK(hipMemcpyPeerAsync(second, 1, first, 0, BYTES, stream));
  launch_add(second, 1, stream);
  OK(hipMemcpyAsync(pinned, second, BYTES, hipMemcpyDefault, stream));
  launch_add(pinned, 1, stream);
  OK(hipMemcpyAsync(managed, pinned, BYTES, hipMemcpyDefault, stream));
  launch_add(managed, 1, stream);
  OK(hipMemcpyAsync(first, managed, BYTES, hipMemcpyDefault, stream));
  OK(hipStreamSynchronize(stream));
  EXPECT(counts_from(first, 3));
  OK(hipMemcpy2D(second, 256, first, 256, 256, BYTES / 256, hipMemcpyDeviceToDevice));
  EXPECT(counts_from(second, 3));

  const std::vector<int> large = count_from(0, 4 << 20);
  int *from = upload(large), *to;
  OK(hipSetDevice(0));
  OK(hipMalloc(&to, large.size() * sizeof(int)));
  OK(hipMemcpy(to, from, large.size() * sizeof(int), hipMemcpyDeviceToDevice));
  EXPECT(download(to, large.size()) == large);
}

// Needs two GPUs, and must end in a fault.
PROBE(peer_without_access) {
  OK(hipSetDevice(0));
  int* first = counting();
  OK(hipSetDevice(1));
  launch_add(first, 1);
  OK(hipDeviceSynchronize());
}

// Needs `HIP_VISIBLE_DEVICES` to name one GPU of several.
PROBE(one_visible_device) {
  EXPECT(device_count() == 1);
  int* values = counting();
  launch_add(values, 1);
  EXPECT(counts_from(values, 1));
}

// Needs `HSA_XNACK=1`.
PROBE(pageable_memory) {
  int can = 0;
  OK(hipDeviceGetAttribute(&can, hipDeviceAttributePageableMemoryAccess, 0));
  EXPECT(can);
  std::vector<int> host = count_from(0, N);
  OK(hipMemPrefetchAsync(host.data(), BYTES, 0));
  launch_add(host.data(), 4);
  OK(hipDeviceSynchronize());
  EXPECT(host == count_from(4, N));
}

PROBE(managed_advice_ends_with_its_memory) {
  for (int round = 0; round < 3; round++) {
    int *values, mostly_read = 1, location = -2;
    OK(hipMallocManaged(&values, BYTES));
    OK(hipMemRangeGetAttribute(&mostly_read, sizeof(int), hipMemRangeAttributeReadMostly, values, BYTES));
    EXPECT(mostly_read == 0);
    OK(hipMemAdvise(values, BYTES, hipMemAdviseSetReadMostly, 0));
    OK(hipMemAdvise(values, BYTES, hipMemAdviseSetPreferredLocation, hipCpuDeviceId));
    OK(hipMemRangeGetAttribute(&location, sizeof(int), hipMemRangeAttributePreferredLocation, values, BYTES));
    EXPECT(location == hipCpuDeviceId);
    OK(hipMemset(values, 0, BYTES));
    launch_add(values, round);
    EXPECT(download(values, N) == std::vector<int>(N, round));
    OK(hipFree(values));
  }
}

int main(int argc, char** argv) { return run_probes(argc, argv); }
