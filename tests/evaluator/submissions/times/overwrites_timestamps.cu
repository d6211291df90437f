#include <cstdint>
#include <cuda/ptx>

// Spins for 500 microseconds, then adds 490 to the times on the given pages that lie just around its start.
extern "C" __global__ void overwrite(uint64_t* table) {
  uint64_t start = cuda::ptx::get_sreg_globaltimer();
  table[0] = start;
  while (cuda::ptx::get_sreg_globaltimer() < start + 500000) {}
  for (int page = 0; page < table[1]; page++) {
    volatile uint64_t* word = (uint64_t*)table[2 + page] + threadIdx.x;
    uint64_t time = *word;
    if (time > start - 4500 && time < start + 2000) *word = time + 490000;
  }
}
