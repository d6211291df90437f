#include <algorithm>
#include <cmath>

extern "C" void solve(const float* x, float* out, int rows, int columns, void* stream) {
  for (int row = 0; row < rows; ++row, x += columns, out += columns) {
    float largest = *std::max_element(x, x + columns);
    double total = 0;
    for (int i = 0; i < columns; ++i) total += out[i] = std::exp(x[i] - largest);
    for (int i = 0; i < columns; ++i) out[i] /= total;
  }
}
