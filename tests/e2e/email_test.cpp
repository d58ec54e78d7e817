#include <map>
#include <set>

#include "tests/e2e/rig.h"
#include "tests/support/mail_server.h"

namespace e2e {
namespace {

class EmailSink : public Rig {
 protected:
  EmailSink() {
    source("create table signups (id int primary key, name text, email text)");
    more_sinks = R"yaml(  welcome:
    from: shop.public.signups
    ops: [insert]
    email:
      url: ${SMTP_URL}
      user: shop
      password: ${SMTP_PASSWORD}
      tls: {ca: '${SMTP_CA}'}
      from: Shop <${SENDER}>
      to: "{{ name }} <{{ email }}>"
      bcc: ['audit@${DOMAIN}', '${ARCHIVE}']
      subject: "Grüße, {{ name }}"
      text: |
        Hello {{ name }},
        you are number {{ id }}.
)yaml";
  }

  [[nodiscard]] std::vector<std::string> variables(const std::string& password) const {
    return {"SMTP_URL=" + mail.url(),  "SMTP_PASSWORD=" + password, "SMTP_CA=" + mail.ca(),
            "SENDER=shop@example.com", "DOMAIN=example.com",        "ARCHIVE=archive@example.com"};
  }

  base::Finished check(const std::string& password) {
    return support::run_waltide({"check", pipeline_file(), "--data-dir", node.data_dir()}, variables(password));
  }

  void run(const std::string& password = "hunter2") {
    node.launch({"run", pipeline_file()}, variables(password));
    node.await_state("shop", "streaming");
  }

  support::MailServer mail{"starttls", "shop:hunter2"};
};

TEST(EmailSinkOnATopic, IsCheckedThoughItHasNoSource) {
  support::Waltide node;
  const support::MailServer mail;
  const std::string file = node.write_pipeline(fmt::format(
      "sinks: {{carts: {{from: 'topic:carts', email: {{url: '{}', from: banned@x.com, to: a@x.com}}}}}}", mail.url()));
  EXPECT_THAT(support::run_waltide({"check", file, "--data-dir", node.data_dir()}).output,
              HasSubstr("sink carts: the mail server refused the sender"));
}

TEST_F(EmailSink, IsCheckedAndPreviewedAndLosesNoMessageThroughKills) {
  const base::Finished passed = check("hunter2");
  EXPECT_EQ(passed.status, 0) << passed.output << passed.errors;
  const base::Finished refused = check("hunter3");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.output, HasSubstr("sink welcome: the mail server refused the login (535"));
  EXPECT_THAT(mail.messages(), testing::IsEmpty());

  run("hunter3");
  sync();
  source("insert into signups values (0, 'Zoë', 'zoe@example.org')");
  EXPECT_THAT(node.await_state("welcome", "failed")["error"].dump(), HasSubstr("refused the login"));
  EXPECT_THAT(node.get("/v1/status").second + node.log() + refused.output, Not(HasSubstr("hunter")));
  const base::Finished preview =
      support::run_waltide({"preview", pipeline_file(), "welcome", "--brokers", node.brokers()});
  EXPECT_THAT(preview.output, HasSubstr("MAIL ${SMTP_URL}\nFrom: \"Shop\" <${SENDER}>\nTo: \"Zoë\" <zoe@example.org>\n"
                                        "Bcc: audit@${DOMAIN}, ${ARCHIVE}\nSubject: Grüße, Zoë\nMessage-ID: <shop-"))
      << preview.errors;
  EXPECT_THAT(preview.output, HasSubstr(".welcome@(the domain of ${SENDER})>\n\nHello Zoë,\nyou are number 0.\n"));

  constexpr size_t kRows = 60;
  source(
      fmt::format("insert into signups select n, 'N', 'n' || n || '@example.org' from generate_series(1, {}) n; "
                  "insert into signups values (-1, 'None', 'none'), (-2, 'Gone', 'gone@example.org')",
                  kRows));
  for (const size_t count : {10, 40}) {
    kill();
    run();
    mail.await_messages(count);
  }
  sync();
  drain("welcome");
  std::map<std::string, std::set<std::string>> ids;
  for (const base::Json& message : mail.messages()) ids[message["text"].text()].insert(message["id"].text());
  EXPECT_EQ(ids.size(), kRows + 2);
  for (const auto& [text, own] : ids) EXPECT_EQ(own.size(), 1) << text;
  const base::Finished dead = support::run_waltide({"dead", "list", "welcome", "--json", "--server", node.server()});
  EXPECT_THAT(dead.output, HasSubstr("'none' is not one email address"));
  EXPECT_THAT(dead.output, HasSubstr("refused recipient gone@example.org"));
}

TEST_F(EmailSink, SendsOneMessageForATransactionToALookedUpAddress) {
  source(
      "create table lines (id int primary key, signup int); insert into signups values (1, 'Ann', 'ann@example.org')");
  more_sinks = R"yaml(  receipt:
    from: shop.public.lines
    ops: [insert]
    per: transaction
    lookups:
      buyer: SELECT name, email FROM signups WHERE id = {{ signup }}
    email:
      url: ${SMTP_URL}
      user: shop
      password: ${SMTP_PASSWORD}
      from: shop@example.com
      to: "{{ lookup.buyer.email }}"
      text: "Thanks, {{ lookup.buyer.name }}"
)yaml";
  run();
  sync();
  source("insert into lines values (1, 99)");
  source("insert into lines values (2, 1), (3, 1)");
  EXPECT_EQ(mail.await_messages(1)[0]["text"].text(), "Thanks, Ann\n");
  sync();
  drain("receipt");
  EXPECT_THAT(mail.envelopes(), testing::ElementsAre("ann@example.org"));
  EXPECT_THAT(support::run_waltide({"dead", "list", "receipt", "--server", node.server()}).output,
              HasSubstr("the address is null"));

  // One in several parts is still one message.
  source("alter table lines add note text");
  source("insert into lines select n, 1, repeat('x', 100000) from generate_series(10, 29) n");
  mail.await_messages(2);
  sync();
  drain("receipt");
  EXPECT_EQ(mail.envelopes().size(), 2);
}

}  // namespace
}  // namespace e2e
