// Dispatches `scale` three times and then `total` once, and prints what they have made.
#include <hip/hip_runtime.h>

#include <cstdio>

struct Range {
    int first;
    float limit;
};

__device__ int calls;

__device__ __noinline__ float twice(float value) {
    float doubled = value * 2;
    return doubled;  // in twice
}

__global__ void scale(float* values, int round) {
    int i = threadIdx.x;
    Range range = {round, 0.5f};
    float weights[3] = {1, 2, 3};
    float acc = 0;
    for (int k = 0; k < round; k++) {
        acc += twice(values[i]) * weights[k];
    }
    values[i] = acc + 1000.0f;  // the store
    if (i == 0) calls += range.first;
}

__global__ void total(int* out) { *out = calls; }

// With an argument, a fourth dispatch gets a null pointer.
int main(int count, char**) {
    float host[64], *values;
    int sum, *out;
    for (int i = 0; i < 64; i++) host[i] = i;
    if (hipMalloc(&values, sizeof host) || hipMalloc(&out, sizeof sum)) return 2;
    for (int round = 1; round <= 3; round++) {
        if (hipMemcpy(values, host, sizeof host, hipMemcpyHostToDevice)) return 2;
        scale<<<1, 64>>>(values, round);
    }
    if (count > 1) scale<<<1, 64>>>(nullptr, 1);
    total<<<1, 1>>>(out);
    if (hipMemcpy(host, values, sizeof host, hipMemcpyDeviceToHost)) return 2;
    if (hipMemcpy(&sum, out, sizeof sum, hipMemcpyDeviceToHost)) return 2;
    printf("value %g, calls %d\n", host[5], sum);
}
