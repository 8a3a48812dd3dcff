// Which runners can serve which cells of a matrix. This does no I/O.
#pragma once

#include <optional>
#include <string>

#include "common/labels.h"
#include "proto/api.pb.h"

namespace torchdog {

// The first of the offer's environments that will do. Once a cell has a variant, only a runner that
// would have the same one can share it.
std::optional<std::string> EnvironmentFor(const pb::Offer& offer, const Labels& wanted,
                                          const std::optional<Labels>& variant);

// With the exact versions that the cell was begun with, so that a later set-up step installs those.
Labels Pinned(Labels wanted, const std::optional<Labels>& variant);

// How the labels of a session fall short, or nothing.
std::string Shortfall(const Labels& labels, const Labels& wanted,
                      const std::optional<Labels>& variant);

}  // namespace torchdog
