// An MLP: linear, LayerNorm and SiLU layers, and perhaps a last one that is linear alone.
#pragma once
#include "linear.h"
#include "norm.h"

struct Layer {
  long inputs, outputs;
  float *weight, *bias, *gain, *shift;  // all but the weight [outputs, inputs] may be null

  Normalised normalised(const float* row, float eps) const {
    return {row, gain, shift, outputs, eps};
  }
  long gradients() const { return (inputs + 3) * outputs; }  // a place for all four
};

struct Network {
  const Layer* layers;
  long count;
  float eps;
  std::vector<Linear> linears;

  Network(const Layer* layers, long count, long dense, float eps, long all_rows)
      : layers(layers), count(count), eps(eps) {
    for (const Layer* l = layers; l < layers + count; l++)
      linears.emplace_back(l->weight, l->outputs, l->inputs, l == layers ? dense : l->inputs,
                           all_rows);
  }

  // For n rows. Layer l's values before its norm go to `raw`, from row l * spacing on.
  void forward(long n, Rows input, Rows raw, long spacing, Rows hidden, Rows out) const {
    for (long l = 0; l < count; l++) {
      const Layer& layer = layers[l];
      const Rows output = l + 1 < count ? hidden : out;
      const Rows sums = layer.gain ? raw.from(l * spacing) : output;
      linears[l](n, input, {layer.bias, 0}, sums);
      for (long r = 0; layer.gain && r < n; r++) layer.normalised(sums[r], eps).activate(output[r]);
      input = output;
    }
  }
};
