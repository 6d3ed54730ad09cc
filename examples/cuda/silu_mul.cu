// out = silu(gate) * up, on contiguous float32 tensors that are aligned to 16 bytes. A thread takes four
// cells.

__device__ float silu_times(float gate, float up) { return gate / (1.0f + expf(-gate)) * up; }

extern "C" __global__ void silu_mul(const float* gate, const float* up, float* out, long long cells) {
  const long long first = 4 * (static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x);
  if (first + 4 <= cells) {
    const float4 g = *reinterpret_cast<const float4*>(gate + first);
    const float4 u = *reinterpret_cast<const float4*>(up + first);
    *reinterpret_cast<float4*>(out + first) =
        float4{silu_times(g.x, u.x), silu_times(g.y, u.y), silu_times(g.z, u.z), silu_times(g.w, u.w)};
  } else {
    for (long long at = first; at < cells; ++at) out[at] = silu_times(gate[at], up[at]);
  }
}
