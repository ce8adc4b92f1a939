// Products of small row-major matrices, on one thread.
#pragma once
#include "lanes.h"

// A pointer to rows that lie `pitch` floats apart.
struct Rows {
  float* data;
  long pitch;

  float* operator[](long row) const { return data + row * pitch; }
  Rows from(long row, long column = 0) const { return {data + row * pitch + column, pitch}; }
};

constexpr Rows ZEROS{nullptr, 0};

// Rows of whole vectors, unset but for the zeros after `width`. An odd number of vectors spreads a
// column over all the cache's sets.
struct Buffer : Rows {
  std::unique_ptr<Vec[]> owned;

  Buffer(long rows, long width) : Rows{nullptr, ((width + LANES - 1) / LANES | 1) * LANES} {
    owned.reset(new Vec[rows * pitch / LANES]);
    data = reinterpret_cast<float*>(owned.get());
    for (long r = 0; width % LANES && r < rows; r++) owned[(r * pitch + width) / LANES] = Vec{};
  }
  Buffer(Buffer&&) = default;
};

// How many rows go through all layers together. Wide layers need more to repay fetching their
// weights.
inline long chunk_for(long width) { return width > 256 ? 192 : 48; }

// to [columns, rows] = the transpose of from [rows, columns].
[[gnu::noinline]] inline void transpose(long rows, long columns, Rows from, Rows to) {
  using Four = Floats<4>::type;
  const long whole_rows = rows / 16 * 16, whole_columns = columns / 4 * 4;
  for (long top = 0; top < whole_rows; top += 16)
    for (long j = 0; j < whole_columns; j += 4)
      for (long i = top; i < top + 16; i += 4) {
        Four block[4];
        for (long k = 0; k < 4; k++) std::memcpy(&block[k], from[i + k] + j, sizeof(Four));
        for (long k = 0; k < 4; k++) {
          Four column{block[0][k], block[1][k], block[2][k], block[3][k]};
          std::memcpy(to[j + k] + i, &column, sizeof column);
        }
      }
  for (long i = 0; i < rows; i++)
    for (long j = i < whole_rows ? whole_columns : 0; j < columns; j++) to[j][i] = from[i][j];
}

constexpr int TILE_ROWS = 6, TILE_VECTORS = LANES == 16 ? 4 : 2;  // as many as fit the registers

template <int R, int V>
void product_tile(long depth, const float* a, long a_row, long a_step, Rows b, Rows start, Rows out,
                  long last) {
  Vec sums[R][V] = {};
  auto accumulate = [&](long last) {
    for (long k = 0; k < depth; k++) {
      Vec row[V];
      for (int v = 0; v < V; v++) row[v] = load(b[k] + v * LANES, v < V - 1 ? LANES : last);
      for (int r = 0; r < R; r++)
        for (int v = 0; v < V; v++) sums[r][v] += a[r * a_row + k * a_step] * row[v];
    }
  };
  last >= LANES ? accumulate(LANES) : accumulate(last);
#pragma GCC unroll 8
  for (int r = 0; r < R; r++)
#pragma GCC unroll 8
    for (int v = 0; v < V; v++) {
      const long left = v < V - 1 ? LANES : last;
      if (start.data) sums[r][v] += load(start[r] + v * LANES, left);
      store(out[r] + v * LANES, left, sums[r][v]);
    }
}

// out [rows, width] = start + a [rows, depth] @ b [depth, width]. `start` may be `out`, ZEROS, or
// one row with a pitch of 0. With `flip`, `a` is stored transposed.
[[gnu::noinline]] inline void product(long rows, long depth, long width, Rows a, Rows b, Rows start,
                                      Rows out, bool flip = false) {
  constexpr long SLAB = 256;  // of the depth; its tile of b stays in the cache for all rows
  constexpr long PACK_FROM_ROWS = 96;  // enough to repay making that tile contiguous
  const long a_row = flip ? 1 : a.pitch, a_step = flip ? a.pitch : 1;
  for (long k = 0; k == 0 || k < depth; k += SLAB, start = out)
    each_tile<TILE_VECTORS>((width + LANES - 1) / LANES, [&](long vector, auto vectors) {
      constexpr int V = decltype(vectors)::value;
      const long column = vector * LANES;
      const long steps = std::min(SLAB, depth - k), last = width - column - (V - 1) * LANES;
      Rows tile = b.from(k, column);
      Vec packed[SLAB][V];
      if (rows >= PACK_FROM_ROWS) {
        for (long i = 0; i < steps; i++)
          for (int v = 0; v < V; v++)
            packed[i][v] = load(tile[i] + v * LANES, v < V - 1 ? LANES : last);
        tile = {reinterpret_cast<float*>(packed), V * LANES};
      }
      each_tile<TILE_ROWS>(rows, [&](long r, auto count) {
        product_tile<decltype(count)::value, V>(
            steps, a.data + r * a_row + k * a_step, a_row, a_step, tile,
            start.data ? start.from(r, column) : ZEROS, out.from(r, column), last);
      });
    });
}

// Where the rows of a matrix are not zero.
struct Nonzeros {
  std::vector<int> places, starts{0};  // row r has places[starts[r]] up to places[starts[r + 1]]

  Nonzeros(long rows, long width, Rows matrix) {
    for (long r = 0, count = 0; r < rows; r++) {
      if (long(places.size()) < count + width) places.resize(2 * count + width);
      along(width, [&](long i, long left) {
        for (unsigned bits = nonzero(load(matrix[r] + i, left)); bits; bits &= bits - 1)
          places[count++] = i + __builtin_ctz(bits);
      });
      starts.push_back(count);
    }
  }
};

// out += a @ b, for an `a` that is mostly zeros: a sum of a few rows of b, which is a Buffer.
[[gnu::noinline]] inline void add_sparse_product(long rows, long depth, long width, Rows a, Rows b,
                                                 Rows out) {
  const Nonzeros found(rows, depth, a);
  each_tile<8>((width + LANES - 1) / LANES, [&](long vector, auto vectors) {
    constexpr int V = decltype(vectors)::value;
    const long column = vector * LANES;
    for (long r = 0; r < rows; r++) {
      Vec sums[V] = {};
      for (long n = found.starts[r]; n < found.starts[r + 1]; n++)
        for (long v = 0, k = found.places[n]; v < V; v++)
          sums[v] += a[r][k] * load(b[k] + column + v * LANES, LANES);
#pragma GCC unroll 8
      for (int v = 0; v < V; v++)
        add(out[r] + column + v * LANES, width - column - v * LANES, sums[v]);
    }
  });
}

// out [depth, width] += a.T @ b, for an `a` [rows, depth] that is mostly zeros.
[[gnu::noinline]] inline void add_flipped_sparse_product(long rows, long depth, long width, Rows a,
                                                         Rows b, Rows out) {
  const Nonzeros found(rows, depth, a);
  for (long r = 0; r < rows; r++)
    for (long n = found.starts[r]; n < found.starts[r + 1]; n++) {
      const long k = found.places[n];
      const float scale = a[r][k];
      along(width, [=](long i, long left) { add(out[k] + i, left, scale * load(b[r] + i, left)); });
    }
}
