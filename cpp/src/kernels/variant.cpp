// Compiled once for each instruction set, with GRANTFREE_VARIANT as its name. It must use no
// function template of Eigen or the standard library: the linker would keep one copy for all.

#include "kernels/cholesky.hpp"
#include "kernels/denoise.hpp"
#include "kernels/products.hpp"
#include "kernels/rounded_products.hpp"

namespace grantfree::kernels {
namespace {

template <class Real>
constexpr Table<Real> table{lanes<Real> / 2, multiply<Real>, dots<Real>, transpose<Real>,     mix<Real>,
                            inner<Real>,     combine<Real>,  evidence<Real>, mode_evidence<Real>,
                            posterior<Real>, factorize<Real>};

}  // namespace

const Variant GRANTFREE_VARIANT{
    GRANTFREE_VARIANT_NAME,
    table<float>,
    table<double>,
    {fast_pairs, round_rows, correlate_across, correlate_along, accumulate}};

}  // namespace grantfree::kernels
