#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "client/client.h"
#include "client/saved.h"
#include "ir/builder.h"
#include "testing/errors.h"

namespace rabbet::client {
namespace {

namespace fs = std::filesystem;
using testing::error_of;

constexpr int64_t kMebibyte = 1 << 20;

class Cache : public ::testing::Test {
 protected:
  ~Cache() override { fs::remove_all(root_); }

  std::string path_of(Digest key) const { return text("{}/{}.rabbet", folder_, key); }
  Options options() const { return {.compile = {.store = std::make_shared<DiskCache>(folder_, 64 * kMebibyte)}}; }

  const std::string root_ = text("{}/rabbet-cache-{}", ::testing::TempDir(), getpid());
  const std::string folder_ = root_ + "/inner";
};

TEST_F(Cache, IsPrivateAndTrustsNothingThatOthersCanWrite) {
  const DiskCache cache(folder_, kMebibyte);
  cache.keep({1}, "code");
  EXPECT_EQ(cache.find({1}), "code");
  EXPECT_EQ(fs::status(folder_).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(path_of({1})).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  for (const std::string& path : {path_of({1}), folder_}) {
    for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
      fs::permissions(path, others, fs::perm_options::add);
      EXPECT_EQ(cache.find({1}), std::nullopt);
      fs::permissions(path, others, fs::perm_options::remove);
    }
  }
  fs::permissions(folder_, fs::perms::all);
  cache.keep({2}, "code");
  EXPECT_FALSE(fs::exists(path_of({2})));
}

TEST_F(Cache, MissesAnEntryThatIsDamagedOrMisnamed) {
  const DiskCache cache(folder_, kMebibyte);
  cache.keep({1}, "machine code");
  const std::string whole = read_file(path_of({1}));
  fs::copy(path_of({1}), path_of({2}));
  EXPECT_EQ(cache.find({2}), std::nullopt);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i), whole + '\0'}) {
      write_file(path_of({1}), damaged);
      EXPECT_EQ(cache.find({1}), std::nullopt);
    }
  }
  cache.keep({1}, "new code");
  EXPECT_EQ(cache.find({1}), "new code");
}

TEST_F(Cache, DropsTheLeastRecentlyUsedAndNothingElse) {
  const DiskCache cache(folder_, kMebibyte);
  const std::string entry(kMebibyte / 10, 'x');
  cache.keep({0}, entry);
  write_file(folder_ + "/notes.rabbet", "mine");
  for (uint64_t i = 1; i < 30; ++i) {
    cache.keep({i}, entry);
    EXPECT_TRUE(cache.find({0}));
    EXPECT_LE(cache.usage().bytes, kMebibyte);
  }
  EXPECT_FALSE(cache.find({1}));
  for (uint64_t i = 24; i < 30; ++i) EXPECT_TRUE(cache.find({i}));
  cache.keep({99}, std::string(kMebibyte, 'x'));
  EXPECT_TRUE(cache.find({0}));
  cache.clear();
  EXPECT_EQ(cache.usage().entries, 0);
  EXPECT_EQ(read_file(folder_ + "/notes.rabbet"), "mine");
}

TEST_F(Cache, OutlivesAKillDuringAWrite) {
  const DiskCache cache(folder_, 256 * kMebibyte);
  const std::string entry(16 * kMebibyte, 'x');
  cache.keep({1}, entry);
  // A second file is a draft. The writer may finish it before the signal arrives, and is then given another turn.
  while (cache.usage().entries == 1) {
    const pid_t writer = fork();
    while (writer == 0) cache.keep({1}, entry);
    while (cache.usage().entries == 1) continue;
    kill(writer, SIGKILL);
    waitpid(writer, nullptr, 0);
  }
  EXPECT_TRUE(cache.find({1}) == entry);
  cache.clear();
  EXPECT_TRUE(fs::is_empty(folder_));
}

// x * constant, which is too large to fold or to be in the code.
Module scaling(int line, float factor = 2) {
  const Type type = {ElementType::F32, {100'000}};
  std::vector<float> factors(type.size(), factor);
  factors.back() = 0;
  Builder builder;
  const Value x = builder.parameter(type);
  builder.set_location(Location({.file = "model.py", .line = line}));
  return module_of(
      builder.finish({builder.binary(Op::Multiply, x, builder.constant(Literal::of<float>(type, factors)))}));
}

float first_result(const Executable& executable) {
  std::vector<float> x(100'000, 3), y(x.size());
  executable.execute_on(std::array<void*, 2>{x.data(), y.data()}, {});
  return y.front();
}

TEST_F(Cache, ServesTheSameProgramFromOtherLinesWithoutItsConstants) {
  EXPECT_FALSE(Client(options()).compile(scaling(10))->compiled().was_loaded);
  EXPECT_LT(DiskCache(folder_, kMebibyte).usage().bytes, 20'000);
  const Client client(options());
  const ExecutablePtr moved = client.compile(scaling(20));
  EXPECT_TRUE(moved->compiled().was_loaded);
  EXPECT_EQ(to_string(moved->module().entry->results[0]->location), "model.py:20");
  EXPECT_EQ(first_result(*moved), 6);
  EXPECT_EQ(client.compile(scaling(20)), moved);
  EXPECT_NE(client.compile(scaling(30)), moved);
}

TEST_F(Cache, TellsApartConstantsAndOptions) {
  const Client client(options());
  client.compile(scaling(10));
  EXPECT_EQ(first_result(*client.compile(scaling(10, 5))), 15);
  Options fast = options(), tuned = options(), plain = options();
  fast.compile.floats = runtime::FloatMode::Fast;
  tuned.compile.autotunes = true;
  plain.compile.disabled_passes = {"simplify"};
  for (const Options& other : {fast, tuned, plain})
    EXPECT_FALSE(client.compile(scaling(10), other)->compiled().was_loaded);
}

TEST(Serialized, IsLoadedWhereItsCodeFitsAndElseCompiled) {
  const Client client({});
  const std::string bytes = serialize(client.compile(scaling(10))->compiled());
  EXPECT_LT(bytes.size(), 420'000);
  const ExecutablePtr loaded = client.deserialize(bytes, {});
  const ExecutablePtr rebuilt = client.deserialize(bytes, {.backends = backends_named("interpreter")});
  EXPECT_TRUE(loaded->compiled().was_loaded);
  EXPECT_FALSE(rebuilt->compiled().was_loaded);
  EXPECT_EQ(first_result(*loaded), 6);
  EXPECT_EQ(first_result(*rebuilt), 6);
  EXPECT_EQ(first_result(*client.deserialize(serialize(rebuilt->compiled()), {})), 6);
  EXPECT_EQ(error_of([&] { client.deserialize(bytes.substr(0, 1000), {}); }, ErrorCode::DataLoss),
            "the serialised executable is damaged");
  EXPECT_EQ(error_of([&] { client.deserialize("", {}); }), "this is not an executable that Rabbet serialised");
}

TEST_F(Cache, KeepsNothingOfASerializedExecutable) {
  const Client interpreter({.backends = backends_named("interpreter")});
  const std::string bytes = serialize(interpreter.compile(scaling(10))->compiled());
  Options compiling = options();
  compiling.backends = backends_named("cpu");
  EXPECT_EQ(first_result(*interpreter.deserialize(bytes, compiling)), 6);
  EXPECT_FALSE(fs::exists(folder_));
}

TEST(Serialized, OfAnotherVersionIsRefused) {
  const auto open = [](int64_t version) {
    ArchiveWriter archive;
    archive.write(version);
    const std::string bytes = std::move(archive).finish();
    Client({}).deserialize(text("rabbet executable\n{}{}", digest_of(bytes), bytes), {});
  };
  EXPECT_EQ(error_of([&] { open(1); }), "the executable is of version 1, which was never released: compile it again");
  EXPECT_EQ(error_of([&] { open(3); }, ErrorCode::Unimplemented),
            "the executable is of version 3, which needs a later Rabbet");
}

}  // namespace
}  // namespace rabbet::client
