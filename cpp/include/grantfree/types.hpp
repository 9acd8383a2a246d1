#pragma once

#include <Eigen/Core>
#include <complex>

#if !defined(_WIN32)
#define GRANTFREE_API __attribute__((visibility("default")))
#elif defined(grantfree_EXPORTS)
#define GRANTFREE_API __declspec(dllexport)
#else
#define GRANTFREE_API __declspec(dllimport)
#endif

namespace grantfree {

using Index = Eigen::Index;
using Complex = std::complex<double>;

// Every Eigen object that crosses the library's boundary is one of these. DontAlign makes them use
// plain malloc and unaligned loads, so both sides agree whatever flags each was compiled with.
template <class Scalar>
using Vector = Eigen::Matrix<Scalar, Eigen::Dynamic, 1, Eigen::DontAlign>;
template <class Scalar>
using Matrix =
    Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;

}  // namespace grantfree
