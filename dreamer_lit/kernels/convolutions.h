// The 4x4 convolution of stride 2, on LANES images at once, one in each lane of a vector.
// No lane is idle however few the channels are, and a norm over channels crosses no lanes.
#pragma once
#include "lanes.h"

// Square images [side, side, channels], inside a border of zeros one pixel wide.
struct Images {
  long side, channels, pitch;
  std::vector<Vec> values;

  Images(long side, long channels)
      : side(side), channels(channels), pitch((side + 2) * channels), values((side + 2) * pitch) {}
  Vec* at(long y, long x) { return values.data() + (y + 1) * pitch + (x + 1) * channels; }
};

constexpr long PIXELS = 4;                    // in a tile; it divides every side
constexpr int CHANNELS = LANES == 8 ? 2 : 4;  // in a tile; AVX2 has only 16 registers
constexpr int WIDE = 2 * CHANNELS;  // a tile with half the pixels, which reads half as many vectors

// A linear map from a patch of `rows` x `length` values to one pixel's channels.
struct PatchMap {
  long rows, length, outputs;
  std::vector<float> weights;  // for each tile of channels, [rows, length, tile]

  template <class Weight>
  PatchMap(long rows, long length, long outputs, Weight weight)
      : rows(rows), length(length), outputs(outputs) {
    weights.reserve(rows * length * outputs);
    each_tile<WIDE>(outputs, [&](long first, int count) {
      for (long row = 0; row < rows; row++)
        for (long m = 0; m < length; m++)
          for (long k = 0; k < count; k++) weights.push_back(weight(row, m, first + k));
    });
  }

  // Maps PIXELS patches that lie `step` apart, to pixels that lie `out_step` apart.
  // The first or last row of the patches is skipped if it lies in the border.
  void apply(const Vec* in, long pitch, long step, Vec* out, long out_step, bool at_top,
             bool at_bottom) const {
    each_tile<WIDE>(outputs, [&](long first, auto count) {
      constexpr int N = decltype(count)::value, P = N == WIDE ? PIXELS / 2 : PIXELS;
      for (long pixel = 0; pixel < PIXELS; pixel += P) {
        const float* w = weights.data() + (first * rows + at_top * N) * length;
        Vec sums[P][N] = {};
        for (long row = at_top; row < rows - at_bottom; row++)
          for (const Vec *x = in + row * pitch + pixel * step, *end = x + length; x < end;
               x++, w += N)
            for (long k = 0; k < N; k++)
              for (long p = 0; p < P; p++) sums[p][k] += x[p * step] * w[k];
        for (long p = 0; p < P; p++)
          for (long k = 0; k < N; k++) out[(pixel + p) * out_step + first + k] = sums[p][k];
      }
    });
  }
};

// `down` is torch's Conv2d, and `up` its ConvTranspose2d. Each is the other's input gradient.
struct Convolution {
  std::vector<PatchMap> maps;  // down, then up for each pixel of a 2x2 block

  // The weight is [small's channels, big's channels, 4, 4].
  Convolution(const float* weight, long small, long big) {
    auto w = [=](long s, long b, long i, long j) { return weight[(s * big + b) * 16 + i * 4 + j]; };
    maps.emplace_back(4, 4 * big, small,
                      [=](long i, long m, long s) { return w(s, m % big, i, m / big); });
    for (long dy : {0, 1})
      for (long dx : {0, 1})
        maps.emplace_back(2, 2 * small, big, [=](long row, long m, long b) {
          return w(m % small, b, 3 - dy - 2 * row, 3 - dx - 2 * (m / small));
        });
  }

  [[gnu::noinline]] void down(Images& big, Images& small) const {
    for (long y = 0; y < small.side; y++)
      for (long x = 0; x < small.side; x += PIXELS)
        maps[0].apply(big.at(2 * y - 1, 2 * x - 1), big.pitch, 2 * big.channels, small.at(y, x),
                      small.channels, y == 0, y == small.side - 1);
  }

  [[gnu::noinline]] void up(Images& small, Images& big) const {
    for (long y = 0; y < small.side; y++)
      for (long x = 0; x < small.side; x += PIXELS)
        for (long dy : {0, 1})
          for (long dx : {0, 1})
            maps[1 + 2 * dy + dx].apply(small.at(y + dy - 1, x + dx - 1), small.pitch,
                                        small.channels, big.at(2 * y + dy, 2 * x + dx),
                                        2 * big.channels, y + dy == 0, y + dy == small.side);
  }
};

// Adds to the weight's gradient. One side is the layer's input, the other its output's gradient.
[[gnu::noinline]] inline void add_weight_gradient(Images& small, Images& big, float* d_weight) {
  constexpr long BAND = 128;  // pixels, whose tile of channels then fits the first-level cache
  const long side = small.side, rows = std::min(side, BAND / side), step = big.channels;
  for (long top = 0; top < side; top += rows)
    each_tile<CHANNELS>(small.channels, [&](long first, auto count) {
      constexpr int N = decltype(count)::value;
      Vec band[BAND][N];
      for (long p = 0; p < rows * side; p++)
        std::copy_n(small.at(top + p / side, p % side) + first, N, band[p]);
      for (long i = 0; i < 4; i++)
        for (long b = 0; b < big.channels; b++) {
          Vec sums[N][4] = {};
          for (long y = top + i == 0; y < rows - (i == 3 && top + rows == side); y++) {
            const Vec* tap = big.at(2 * (top + y) + i - 1, -1) + b;
            for (long p = y * side; p < (y + 1) * side; p++, tap += 2 * step)
              for (long k = 0; k < N; k++)
                for (long j = 0; j < 4; j++) sums[k][j] += band[p][k] * tap[j * step];
          }
          for (long k = 0; k < N; k++)
            for (long j = 0; j < 4; j++)
              d_weight[((first + k) * big.channels + b) * 16 + i * 4 + j] += total(sums[k][j]);
        }
    });
}
