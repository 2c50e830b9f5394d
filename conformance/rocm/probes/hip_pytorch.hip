// The calls that PyTorch makes of HIP as it starts and in its allocators. `../apps/cases/smi.py` has those of AMD SMI.
#include <unistd.h>

#include <cstring>

#include "probe.hpp"

static constexpr size_t SEGMENT = 2 << 20;

PROBE(start_up) {
  int count = 0, driver = 0, runtime = 0, active = 0, least = 0, greatest = 0;
  unsigned flags;
  OK(hipGetDeviceCount(&count));
  OK(hipDriverGetVersion(&driver));
  OK(hipRuntimeGetVersion(&runtime));
  EXPECT(count > 0);
  for (int device = 0; device < count; device++) {
    hipDeviceProp_t properties;
    OK(hipGetDeviceProperties(&properties, device));
    EXPECT(std::strncmp(properties.gcnArchName, "gfx", 3) == 0 && properties.name[0] && properties.uuid.bytes[0]);
    EXPECT(properties.totalGlobalMem > 0 && properties.l2CacheSize > 0 && properties.multiProcessorCount > 0);
    EXPECT(properties.maxThreadsPerMultiProcessor % properties.warpSize == 0);
    OK(hipDevicePrimaryCtxGetState(device, &flags, &active));
  }
  // Its pool has 32 streams of each priority.
  OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  int* values = counting();
  int launches = 0;
  for (int priority = greatest; priority <= least; priority++)
    for (int i = 0; i < 32; i++, launches++) {
      hipStream_t stream;
      OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, priority));
      launch_add(values, 1, stream);
      OK(hipStreamSynchronize(stream));
    }
  EXPECT(counts_from(values, launches));
}

PROBE(caching_allocator) {
  size_t free, total;
  void* too_much;
  OK(hipMemGetInfo(&free, &total));
  // It answers this by freeing its cache and trying again.
  EXPECT(hipMalloc(&too_much, total + SEGMENT) == hipErrorOutOfMemory);
  (void)hipGetLastError();

  char *segment, *pinned;
  OK(hipMalloc(&segment, SEGMENT));
  OK(hipHostMalloc(&pinned, BYTES));
  int* tensor = reinterpret_cast<int*>(segment + 512);
  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, tensor));
  EXPECT(attributes.type == hipMemoryTypeDevice && attributes.device == 0);
  OK(hipPointerGetAttributes(&attributes, pinned));
  EXPECT(attributes.type == hipMemoryTypeHost);

  hipStreamCaptureStatus capturing;
  hipEvent_t used;
  OK(hipStreamIsCapturing(nullptr, &capturing));
  OK(hipEventCreateWithFlags(&used, hipEventDisableTiming));
  std::memcpy(pinned, count_from(0, N).data(), BYTES);
  OK(hipMemcpyAsync(tensor, pinned, BYTES, hipMemcpyHostToDevice));
  launch_add(tensor, 2);
  OK(hipEventRecord(used));
  // A tensor goes to a worker as the handle of its whole segment, while kernels may still be writing it.
  hipIpcMemHandle_t handle;
  OK(hipIpcGetMemHandle(&handle, segment));
  while (hipEventQuery(used) == hipErrorNotReady) {
  }
  EXPECT(counts_from(tensor, 2));
  OK(hipFree(segment));
}

// `expandable_segments:True`: one range, an eighth larger than the GPU, that grows and shrinks a piece at a time.
PROBE(expandable_segments) {
  size_t free, total;
  char* range;
  OK(hipMemGetInfo(&free, &total));
  const size_t reserved = (total + total / 8 + SEGMENT - 1) / SEGMENT * SEGMENT;
  OK(hipMemAddressReserve(reinterpret_cast<void**>(&range), reserved, 0, nullptr, 0));
  hipMemAllocationProp wanted{};
  wanted.type = hipMemAllocationTypePinned;
  wanted.location = {hipMemLocationTypeDevice, 0};
  wanted.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
  const hipMemAccessDesc access{wanted.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t pieces[3];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 3; i++) {
      OK(hipMemCreate(&pieces[i], SEGMENT, &wanted, 0));
      OK(hipMemMap(range + i * SEGMENT, SEGMENT, 0, pieces[i], 0));
    }
    OK(hipMemSetAccess(range, 3 * SEGMENT, &access, 1));
    for (int i = 0; i < 3; i++) OK(hipMemset(range + i * SEGMENT, 0, SEGMENT));
    int* seam = reinterpret_cast<int*>(range + 2 * SEGMENT);
    launch_add(seam - N / 2, round + 1);
    EXPECT(download(seam - N / 2, N / 2) == std::vector<int>(N / 2, round + 1) && download(seam, 1)[0] == round + 1);
    int descriptor = -1;
    OK(hipMemExportToShareableHandle(&descriptor, pieces[0], hipMemHandleTypePosixFileDescriptor, 0));
    OK(close(descriptor));
    for (int i = 0; i < 3; i++) {
      OK(hipMemUnmap(range + i * SEGMENT, SEGMENT));
      OK(hipMemRelease(pieces[i]));
    }
  }
  OK(hipMemAddressFree(range, reserved));
}

// `backend:cudaMallocAsync`.
PROBE(stream_ordered_allocator) {
  hipMemPool_t pool;
  hipStream_t stream;
  uint64_t keep_all = UINT64_MAX, reserved = 0;
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &keep_all));
  OK(hipStreamCreate(&stream));
  for (int round = 1; round < 4; round++) {
    int* values;
    OK(hipMallocAsync(reinterpret_cast<void**>(&values), round * round * SEGMENT, stream));
    OK(hipMemsetAsync(values, 0, BYTES, stream));
    launch_add(values, round, stream);
    OK(hipStreamSynchronize(stream));
    EXPECT(download(values, N) == std::vector<int>(N, round));
    OK(hipFreeAsync(values, stream));
  }
  OK(hipStreamSynchronize(stream));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, &reserved));
  EXPECT(reserved > 0);
  OK(hipMemPoolTrimTo(pool, 0));
}

int main(int argc, char** argv) { return run_probes(argc, argv); }
