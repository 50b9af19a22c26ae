// Random steps on a few words, with host calls scattered among them.

#include <bit>
#include <random>
#include <thread>

#include "backends/cuda/methods.h"
#include "backends/cuda/steps.h"
#include "cuda/harness.h"

namespace rabbet::cuda {
namespace {

// The first area has the words, and after them a counter and a flag for each depth of loop, and the numbers to 2. The
// second has matrices, whose products make the build steps capture.
constexpr int64_t kWords = 12, kDeepest = 2, kNumbers = kWords + 2 * kDeepest, kMatrices = 3, kSide = 4;

Span matrix(int64_t index) { return {1, 4 * kSide * kSide * index, 4 * kSide * kSide}; }

class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  Steps steps(int64_t count, int64_t depth = 0) {
    Steps made;
    while (std::ssize(made) < count) {
      const int64_t to = below(kWords), from = (to + 1 + below(kWords - 1)) % kWords, kind = below(20);
      const Span counter = word(kWords + 2 * depth), flag = word(kWords + 2 * depth + 1);
      if (kind < 2 && depth < kDeepest) {
        made.push_back(copy(counter, word(kNumbers + below(3))));
        const auto inner = [&] { return steps(below(6), depth + 1); };
        made.push_back(kind == 0 ? repeat(counter, flag, inner()) : choose(counter, {inner(), inner(), inner()}));
      } else if (kind < 5) {
        made.push_back(on_host(word(to), word(from), [](uint32_t x) { return ~x; }));
      } else if (kind < 7) {
        made.push_back(copy(word(to), word(from)));
      } else if (kind < 9) {
        const auto square = [&](int64_t i) { return Matrices{.span = matrix(i % kMatrices), .leading = kSide}; };
        const Product product = {
            .lhs = square(to), .rhs = square(to + 1), .result = square(to + 2), .m = kSide, .n = kSide, .k = kSide};
        made.push_back({product, {product.lhs.span, product.rhs.span}, {product.result.span}});
      } else {
        made.push_back(mix(word(to), word(from), word(below(kWords))));
      }
    }
    return made;
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  std::mt19937_64 random_;
};

bool overlap(const std::vector<Span>& some, const std::vector<Span>& others) {
  return std::ranges::any_of(some, [&](const Span& a) {
    return std::ranges::any_of(others, [&](const Span& b) {
      return a.area == b.area && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes;
    });
  });
}

// For each of up to 64 steps, the set of earlier ones from which it can be reached, by trying every pair.
std::vector<uint64_t> ancestors_of(const Steps& steps) {
  std::vector<uint64_t> ancestors(steps.size());
  for (size_t late = 0; late < steps.size(); ++late) {
    for (size_t early = 0; early < late; ++early) {
      const Step &a = steps[early], &b = steps[late];
      if (overlap(a.writes, b.reads) || overlap(a.writes, b.writes) || overlap(a.reads, b.writes) ||
          (has<HostCall>(a) && has<HostCall>(b))) {
        ancestors[late] |= ancestors[early] | uint64_t{1} << early;
      }
    }
  }
  return ancestors;
}

TEST(RandomGraphs, ClustersFormNoCycleAndCannotBeJoined) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Steps steps = Generator(seed).steps(seed % 60);
    const std::vector<uint64_t> ancestors = ancestors_of(steps);
    uint64_t done = 0, last_on_card = 0, host_calls_after_it = 0;
    for (const Cluster& group : cluster(steps, {})) {
      const bool is_on_host = has<HostCall>(*group.members.front().step);
      uint64_t own = 0, reached_from = 0;
      std::vector<uint64_t> followed;
      for (const Member& member : group.members) {
        const int64_t i = member.step - steps.data();
        ASSERT_EQ(has<HostCall>(steps[i]), is_on_host);
        ASSERT_EQ(ancestors[i] & ~(done | own), 0) << "a step runs before one that reaches it";
        uint64_t follows = 0;
        for (const int64_t earlier : member.after) follows |= followed[earlier];
        ASSERT_EQ(follows, ancestors[i] & own) << "a node has other dependencies than its true ones";
        followed.push_back(follows | uint64_t{1} << i);
        own |= uint64_t{1} << i;
        reached_from |= ancestors[i];
        if (is_on_host && (ancestors[i] & last_on_card) != 0) host_calls_after_it |= uint64_t{1} << i;
      }
      done |= own;
      if (is_on_host) continue;
      ASSERT_TRUE(last_on_card == 0 || (reached_from & host_calls_after_it) != 0) << "two clusters could be one";
      last_on_card = own;
      host_calls_after_it = 0;
    }
    ASSERT_EQ(std::popcount(done), steps.size());
  }
}

std::pair<Words, Words> results_of(const runtime::Executable& executable, int64_t padding) {
  Words words, matrices;
  for (uint32_t i = 0; i < kNumbers + 3; ++i) words.push_back(i < kNumbers ? i + 1 : i - kNumbers);
  for (int i = 0; i < kMatrices * kSide * kSide; ++i) matrices.push_back(std::bit_cast<uint32_t>(0.1F * (i % 7 - 3)));
  // This moves the others.
  const Area unused{Words(padding)}, first(words), second(matrices);
  run_on(executable, {&first, &second});
  return {first.words(), second.words()};
}

using RandomPrograms = OnStandIn;

TEST_F(RandomPrograms, GiveTheSameWithGraphsOnSeveralThreads) {
  const Counts counts = {"cuStreamBeginCapture", "cuGraphExecChildGraphNodeSetParams", "cuGraphAddNode", "choices"};
  for (uint64_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Program program = program_of(Generator(seed).steps(40));
    choose_methods(program, /*workspace=*/2, {});
    const auto direct = load_program(program, kNoGraphs);
    const auto graphs = load_program(program, {.loops = seed % 3 != 0, .branches = seed % 3 == 1});
    const auto expected = results_of(*direct, 0);
    std::vector<std::jthread> threads;
    for (const runtime::Executable* executable : {graphs.get(), graphs.get(), direct.get()}) {
      threads.emplace_back([&, executable] {
        for (int run = 0; run < 3; ++run) EXPECT_EQ(results_of(*executable, 100 * run), expected);
      });
    }
  }
  for (const int64_t count : counts.rise()) EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace rabbet::cuda
