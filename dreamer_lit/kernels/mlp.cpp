// An MLP's two passes. `raw` keeps each layer's values before its norm, as [layers, rows, hidden].
#include "mlp.h"

extern "C" {

// `raw` is null if no backward pass follows.
void mlp(long rows, long count, long dense, float eps, const Layer* layers, float* x, float* raw,
         float* out) {
  const Network network(layers, count, dense, eps, rows);
  const long width = layers[0].outputs, outputs = layers[count - 1].outputs;
  const long chunk = std::min(rows, chunk_for(width));
  share(rows, network.linears[0].few ? 0 : layers[0].inputs, nullptr, 0,
        [&](long begin, long end, float*) {
          const Buffer scratch(chunk, width), hidden(chunk, width);
          for (long first = begin, n; (n = std::min(chunk, end - first)) > 0; first += n)
            network.forward(n, Rows{x, layers[0].inputs}.from(first),
                            raw ? Rows{raw, width}.from(first) : Rows(scratch), raw ? rows : 0,
                            hidden, Rows{out, outputs}.from(first));
        });
}

// d_layers has each layer's gradients: of the weight, transposed in the first layer, and then of
// bias, gain and shift. d_x may be null. Unless the network `learns`, they are left out.
void mlp_backward(long rows, long count, long dense, float eps, long learns, const Layer* layers,
                  float* x, float* raw, float* d_out, float* d_x, float* d_layers) {
  long size = 0;
  for (long l = 0; l < count; l++) size += layers[l].gradients();
  const long chunk = std::min(rows, chunk_for(layers[0].outputs));
  share(rows, layers[0].inputs, d_layers, size, [&](long begin, long end, float* all_sums) {
    const long width = layers[0].outputs;
    const Buffer room(3 * chunk, width);
    const Rows hidden = room, passed[2] = {room.from(chunk), room.from(2 * chunk)};
    for (long first = begin, n; (n = std::min(chunk, end - first)) > 0; first += n) {
      const Rows raws = Rows{raw, width}.from(first);
      Rows gradient = Rows{d_out, layers[count - 1].outputs}.from(first);
      if (layers[count - 1].gain) {  // the norm works in place, and d_out is the caller's
        for (long r = 0; r < n; r++) std::copy_n(gradient[r], width, passed[count % 2][r]);
        gradient = passed[count % 2];
      }
      for (long l = count - 1, at = size; l >= 0; l--) {
        const Layer& layer = layers[l];
        const Rows sums{all_sums + (at -= layer.gradients()), layer.outputs};
        for (long r = 0; r < n; r++) {
          if (layer.gain)
            layer.normalised(raws[l * rows + r], eps)
                .activate_backward(gradient[r], sums[layer.inputs + 1]);
          if (!learns) continue;
          if (layer.bias) add_row(layer.outputs, gradient[r], sums[layer.inputs]);
          if (l) layers[l - 1].normalised(raws[(l - 1) * rows + r], eps).activate(hidden[r]);
        }
        if (learns && l) {
          const Rows d_weight{sums.data, layer.inputs};
          product(layer.outputs, n, layer.inputs, gradient, hidden, d_weight, d_weight, true);
        } else if (learns) {
          const Rows input = Rows{x, layer.inputs}.from(first);
          product(dense, n, layer.outputs, input, gradient, sums, sums, true);
          add_flipped_sparse_product(n, layer.inputs - dense, layer.outputs, input.from(0, dense),
                                     gradient, sums.from(dense));
        }
        if (!l && !d_x) break;
        const Rows below = l ? passed[l % 2] : Rows{d_x, layer.inputs}.from(first);
        product(n, layer.outputs, layer.inputs, gradient, {layer.weight, layer.inputs}, ZEROS,
                below);
        gradient = below;
      }
    }
  });
}
}
