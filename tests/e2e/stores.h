#pragma once

#include "tests/e2e/rig.h"

/// The three kinds of target, read and written as an application would, without any of the sink's code.
namespace e2e {

enum class Engine { kPostgres, kMysql, kSqlite };

/// NULL is <null>, and bytes are \x and hexadecimal.
using Cells = std::vector<std::vector<std::string>>;

class Session {
 public:
  virtual ~Session() = default;
  /// It connects when first used, and again after an error. Names may be in double quotes. Gives the last result.
  virtual base::Result<Cells> run(const std::string& sql) = 0;
};

/// A database of its own, on a server of its own if it needs one.
class Store {
 public:
  /// A PostgreSQL one is the database `replica` of `server`.
  static std::unique_ptr<Store> start(Engine engine, base::ScratchPostgres& server);
  virtual ~Store() = default;

  [[nodiscard]] virtual std::string url() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Session> session() const = 0;
  /// Kills the server and starts it again. A file has none.
  virtual void crash() {}
  /// Has the server refuse tables without a primary key, if it can, until it is started again.
  virtual void require_keys() {}
  /// Starts a MySQL server again so that it takes the sink's account only over TLS, and ends statements after a second.
  virtual void secure() {}
  /// One that has all rights on the server.
  [[nodiscard]] virtual std::unique_ptr<Session> admin_session() const { return session(); }
};

/// What a test of a database sink runs against.
struct Flavour {
  Engine engine = Engine::kPostgres;
  bool parallel = false;
};
std::string flavour_name(const testing::TestParamInfo<Flavour>& info);

/// A Rig whose sink `replica` keeps any kind of target.
class StoreRig : public Rig {
 protected:
  explicit StoreRig(Flavour flavour);

  /// The sink's key for its target, and its mode.
  [[nodiscard]] std::string target_keys() const;
  std::string pipeline_file();
  void launch() { node.launch({"run", pipeline_file()}); }
  void start();
  /// Waits until the target has come as far as the source is now, and equals it. Throws if it does not.
  void sync();
  /// Waits only until the sink has applied all that the source has committed, and copies nothing.
  void settle();
  /// As support::difference(), for any kind of target.
  std::string difference();

  /// Runs SQL on the target. A statement that fails throws.
  Cells on_target(const std::string& sql) { return must(session->run(sql)); }
  /// The rows, with commas between cells and spaces between rows, or the error.
  std::string ask(const std::string& sql);
  /// The error of the sink, once it has failed.
  std::string failure() { return node.await_state("replica", "failed")["error"].text(); }
  /// Runs `waltide COMMAND FILE replica FLAGS`.
  base::Finished command(const std::string& name, std::vector<std::string> flags = {});

  /// Picks a spelling by the kind of target.
  [[nodiscard]] std::string by_engine(std::string postgres, std::string mysql, std::string sqlite) const;

  const Flavour flavour;
  std::unique_ptr<Store> store;
  std::unique_ptr<Session> session;
};

class OnEachStore : public StoreRig, public testing::WithParamInterface<Flavour> {
 protected:
  OnEachStore() : StoreRig(GetParam()) {}
};

inline const auto kEachEngine =
    testing::Values(Flavour{Engine::kPostgres}, Flavour{Engine::kMysql}, Flavour{Engine::kSqlite});
inline const auto kEachFlavour =
    testing::Values(Flavour{Engine::kPostgres}, Flavour{Engine::kMysql}, Flavour{Engine::kSqlite},
                    Flavour{Engine::kPostgres, true}, Flavour{Engine::kMysql, true}, Flavour{Engine::kSqlite, true});

}  // namespace e2e
