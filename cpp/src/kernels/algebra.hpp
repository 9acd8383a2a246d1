#pragma once

#include <algorithm>

#include "kernels/panel.hpp"
#include "kernels/team.hpp"

namespace grantfree::kernels {

/// The kernels of one variant and one precision, with threads for large products.
template <class Real>
class Algebra : public Table<Real> {
 public:
  Algebra(const Variant& variant, Team& team) : Table<Real>(table_of(variant)), team_(&team) {}

  /// Complex multiplications, some 10 microseconds' worth, below which threads do not pay.
  static constexpr Size worth_sharing = 300'000;

  /// Re tr(a^H b), for panels of one shape.
  double inner(const Panel<Real>& a, const Panel<Real>& b) const {
    return Table<Real>::inner(a.flat().size(), a.flat().data(), b.flat().data());
  }

  struct Multiple {
    double weight;
    const Panel<Real>& panel;
  };
  /// out = the sum of up to three multiples of panels of its shape.
  template <size_t Count>
  void sum(const Multiple (&multiples)[Count], const Panel<Real>& out) const {
    Term<Real> terms[Count];
    std::ranges::transform(multiples, terms, [](const Multiple& multiple) {
      return Term<Real>{Real(multiple.weight), multiple.panel.flat().data()};
    });
    this->combine(out.flat().size(), terms, Count, out.flat().data());
  }

  /// out = a + weight * b
  void add(const Panel<Real>& a, double weight, const Panel<Real>& b,
           const Panel<Real>& out) const {
    sum({{1, a}, {weight, b}}, out);
  }

  /// out = weight * a
  void scale(double weight, const Panel<Real>& a, const Panel<Real>& out) const {
    sum({{weight, a}}, out);
  }

  void multiply_in_parallel(const Product<Real>& product) const {
    if (product.c.height * product.c.width * product.b.height < worth_sharing) {
      return this->multiply(product);
    }
    team_->run([&](int thread) {
      Product<Real> share = product;
      share.part = thread;
      share.parts = team_->size();
      this->multiply(share);
    });
  }

 private:
  static const Table<Real>& table_of(const Variant& variant) {
    if constexpr (std::is_same_v<Real, float>) {
      return variant.float32;
    } else {
      return variant.float64;
    }
  }

  Team* team_;
};

/// Correlates many rows with a few signals: out[i][j] = sum over t of conj(rows[i][t])
/// signal[j][t]. Vectorises across the signals if they fill the vectors, and along t if they do
/// not.
template <class Real>
class MatchedFilter {
 public:
  MatchedFilter(const Table<Real>& kernels, Size signals, Size length)
      : kernels_(kernels),
        signals_(signals, length),
        columns_(across(signals, length) ? length : 0, signals) {}

  /// Write them, then call `prepare`.
  const Panel<Real>& signals() const { return signals_; }

  void prepare() const {
    if (columns_.height() > 0) kernels_.transpose({.from = signals_, .to = columns_});
  }

  /// Uses as many of the signals as `out` has columns.
  void apply(const Rows<Real>& rows, const Rows<Real>& out) const {
    if (columns_.height() > 0) {
      kernels_.multiply({.a = rows,
                         .form = Form::conjugate,
                         .b = columns_.top(rows.width).left(out.width),
                         .c = out});
    } else {
      kernels_.dots({.a = rows, .b = signals_.top(out.width), .c = out});
    }
  }

 private:
  bool across(Size signals, Size length) const {
    const auto vectors = [&](Size count) { return (count + kernels_.lanes - 1) / kernels_.lanes; };
    constexpr Size reduction = 3;  // What summing across lanes costs, in steps along t.
    return vectors(signals) * length < signals * (vectors(length) + reduction);
  }

  Table<Real> kernels_;
  Panel<Real> signals_, columns_;
};

}  // namespace grantfree::kernels
