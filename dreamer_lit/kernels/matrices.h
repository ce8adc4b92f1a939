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

// Zeroed rows of whole vectors. An odd number of them spreads a column over all the cache's sets.
struct Buffer : Rows {
  std::vector<Vec> owned;

  Buffer(long rows, long width) : Rows{nullptr, ((width + LANES - 1) / LANES | 1) * LANES} {
    owned.resize(rows * pitch / LANES);
    data = reinterpret_cast<float*>(owned.data());
  }
  Buffer(Buffer&&) = default;
};

constexpr long CHUNK =
    48;  // rows that go through every layer together, while they are in the cache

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

inline Buffer transposed(float* matrix, long rows, long columns) {
  Buffer result(columns, rows);
  transpose(rows, columns, {matrix, columns}, result);
  return result;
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
  const long a_row = flip ? 1 : a.pitch, a_step = flip ? a.pitch : 1;
  for (long k = 0; k == 0 || k < depth; k += SLAB, start = out)
    each_tile<TILE_VECTORS>((width + LANES - 1) / LANES, [&](long vector, auto vectors) {
      constexpr int V = decltype(vectors)::value;
      const long column = vector * LANES;
      each_tile<TILE_ROWS>(rows, [&](long r, auto count) {
        product_tile<decltype(count)::value, V>(
            std::min(SLAB, depth - k), a.data + r * a_row + k * a_step, a_row, a_step,
            b.from(k, column), start.data ? start.from(r, column) : ZEROS, out.from(r, column),
            width - column - (V - 1) * LANES);
      });
    });
}

// Calls visit(place) wherever the row is not zero.
template <class Visit>
void each_nonzero(const float* row, long width, Visit visit) {
  along(width, [&](long i, long left) {
    for (unsigned bits = nonzero(load(row + i, left)); bits; bits &= bits - 1)
      visit(i + __builtin_ctz(bits));
  });
}

// out += a @ b, for an `a` that is mostly zeros: a sum of a few rows of b, which is a Buffer.
[[gnu::noinline]] inline void add_sparse_product(long rows, long depth, long width, Rows a, Rows b,
                                                 Rows out) {
  std::vector<int> places(depth);
  for (long r = 0; r < rows; r++) {
    long count = 0;
    each_nonzero(a[r], depth, [&](long k) { places[count++] = k; });
    each_tile<8>((width + LANES - 1) / LANES, [&](long first, auto vectors) {
      constexpr int V = decltype(vectors)::value;
      Vec sums[V] = {};
      for (long n = 0; n < count; n++)
        for (int v = 0; v < V; v++)
          sums[v] += a[r][places[n]] * load(b[places[n]] + (first + v) * LANES, LANES);
#pragma GCC unroll 8
      for (int v = 0; v < V; v++)
        add(out[r] + (first + v) * LANES, width - (first + v) * LANES, sums[v]);
    });
  }
}

// out [depth, width] += a.T @ b, for an `a` [rows, depth] that is mostly zeros.
[[gnu::noinline]] inline void add_flipped_sparse_product(long rows, long depth, long width, Rows a,
                                                         Rows b, Rows out) {
  for (long r = 0; r < rows; r++)
    each_nonzero(a[r], depth, [=](long k) {
      const float scale = a[r][k];
      along(width, [=](long i, long left) { add(out[k] + i, left, scale * load(b[r] + i, left)); });
    });
}
