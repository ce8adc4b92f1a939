// LayerNorm of one row, and the SiLU that usually follows it.
#pragma once
#include "lanes.h"

struct Normalised {
  const float *x, *gain, *bias;
  long width;
  float mean, scale;

  Normalised(const float* x, const float* gain, const float* bias, long width, float eps)
      : x(x), gain(gain), bias(bias), width(width) {
    // One pass. Measuring from the first value keeps a large mean from cancelling the variance.
    Vec sum{}, squares{};
    along(width, [&](long i, long left) {
      Vec offset = load(x + i, left, x[0]) - x[0];
      sum += offset, squares += offset * offset;
    });
    const float share = 1.f / width, drift = total(sum) * share;
    mean = x[0] + drift;
    scale = 1 / std::sqrt(std::max(total(squares) * share - drift * drift, 0.f) + eps);
  }

  Vec unit(long i, long left) const { return (load(x + i, left, mean) - mean) * scale; }
  Vec at(long i, long left) const {
    return unit(i, left) * load(gain + i, left) + load(bias + i, left);
  }

  // Turns the output's gradient into the input's. `sums` is [2, width]: for gain, then bias.
  [[gnu::noinline]] void backward(float* gradient, float* sums) const {
    Vec sum{}, aligned{};
    along(width, [&, *this](long i, long left) {
      Vec g = load(gradient + i, left), u = unit(i, left);
      add(sums + i, left, g * u);
      add(sums + width + i, left, g);
      g *= load(gain + i, left);
      sum += g, aligned += g * u;
    });
    const float shift = total(sum) / width, stretch = total(aligned) / width;
    along(width, [=, *this](long i, long left) {
      Vec g = load(gradient + i, left) * load(gain + i, left);
      store(gradient + i, left, (g - shift - unit(i, left) * stretch) * scale);
    });
  }

  [[gnu::noinline]] void activate(float* out) const {
    along(width, [=, *this](long i, long left) { store(out + i, left, silu(at(i, left))); });
  }

  [[gnu::noinline]] void activate_backward(float* gradient, float* sums) const {
    along(width, [=, *this](long i, long left) {
      store(gradient + i, left, load(gradient + i, left) * silu_slope(at(i, left)));
    });
    backward(gradient, sums);
  }
};
