#include <set>

#include "tests/sinks/email/read_email.h"
#include "tests/sinks/hook/hook_fixture.h"
#include "tests/support/mail_server.h"

namespace sinks {
namespace {

using base::Json;
using support::eventually;
using support::MailServer;
using support::must;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

/// A product's name serves as the text, and often as the address.
class EmailDelivery : public HookTest {
 protected:
  EmailDelivery() { publish(shop::products()); }

  std::unique_ptr<RunningHook> run(const MailServer& server, const std::string& keys,
                                   const std::string& sink_keys = "") {
    options =
        must(read_email(fmt::format("url: '{}', from: 'Café <shop@example.com>', {}", server.url(), keys), sink_keys));
    return start();
  }

  void insert_names(const Texts& names) {
    for (const std::string& name : names) insert({std::to_string(++last_id_), name, "0"});
    flush();
  }

  /// The errors of the dead letters.
  Texts letters() {
    Texts errors;
    for (const Json& letter : must(hook_admin()->list_dead(100)).oldest) errors.push_back(letter["error"].text());
    return errors;
  }

 private:
  int last_id_ = 0;
};

constexpr const char* kToTheRow = "to: '{{ name }}', text: hello";

TEST_F(EmailDelivery, AnyTextArrivesAsItIsAndAddsNoHeaderOrRecipient) {
  const MailServer server("starttls", "ann:hunter2");
  const auto hook =
      run(server, fmt::format("user: ann, password: hunter2, tls: {{ca: '{}'}}, concurrency: 1, ", server.ca()) +
                      "to: ['{{ name }} <to@x.com>', b@x.com], cc: c@x.com, bcc: [d@x.com, b@x.com], "
                      "reply_to: 'r{{ id }}@x.com', subject: '{{ name }}', text: '{{ name }}'");
  struct Sample {
    std::string name;
    std::string one_line;
    std::string text;
  };
  const std::string words =
      "It is a plain subject, with \"quotes\" (and more), that is too long for one line of a header";
  const std::string wide = "日本語のとても長い件名 😀😀😀😀😀😀😀😀😀😀😀 Zoë";
  const std::string encoded = "=?utf-8?B?DQpCY2M6IGVAeC5jb20=?=";
  const std::vector<Sample> samples = {
      {words, words, words},
      {wide, wide, wide},
      {encoded, encoded, encoded},
      {"a\r\nBcc: e@x.com\r\n\r\nb", "a Bcc: e@x.com b", "a\nBcc: e@x.com\n\nb"},
      {"\" <e@x.com>, \"\\", "\" <e@x.com>, \"\\", "\" <e@x.com>, \"\\"},
      {".\n.\rRSET \r\n.\r\n..", ". . RSET . ..", ".\n.\nRSET \n.\n.."},
      {std::string(150, 'x'), std::string(150, 'x'), std::string(150, 'x')},
  };
  for (const Sample& sample : samples) update({"1", "", "0"}, {"1", sample.name, "0"});
  const std::string huge(200'000, '.');
  update({"1", "", "0"}, {"1", huge, "0"});
  flush();
  const std::vector<Json> messages = server.await_messages(samples.size() + 1);
  for (size_t index = 0; index < samples.size(); ++index) {
    EXPECT_EQ(messages[index]["subject"].text(), samples[index].one_line);
    EXPECT_EQ(messages[index]["to"], Json::array({samples[index].one_line + "|to@x.com", "|b@x.com"}))
        << messages[index]["to"].dump();
    EXPECT_EQ(messages[index]["text"].text(), samples[index].text + "\n");
  }
  EXPECT_TRUE(messages.back()["text"].text() == huge + "\n");
  EXPECT_THAT(server.envelopes(), testing::Each("to@x.com b@x.com c@x.com d@x.com"));
  std::set<std::string> ids;
  for (const Json& message : messages) {
    EXPECT_EQ(message["headers"].dump(),
              R"(["Date","From","To","Cc","Reply-To","Subject","Message-ID","Auto-Submitted","MIME-Version",)"
              R"("Content-Type","Content-Transfer-Encoding"])");
    EXPECT_EQ(message["defects"].dump(), "[]");
    EXPECT_LE(message["longest_line"].integer(), 78);
    EXPECT_EQ(message["from"].items()[0].text(), "Café|shop@example.com");
    EXPECT_EQ(message["sender"].text(), "shop@example.com");
    EXPECT_LT(std::abs(message["unix_seconds"].integer() * 1000 - base::unix_ms()), 300'000);
    EXPECT_EQ(message["has_tls"], Json(true));
    EXPECT_EQ(message["has_login"], Json(true));
    EXPECT_EQ(message["client_port"], messages[0]["client_port"]);
    ids.insert(message["id"].text());
  }
  EXPECT_EQ(ids.size(), messages.size());
}

TEST_F(EmailDelivery, ABadAddressBecomesADeadLetterAndHoldsBackNoOther) {
  const MailServer server;
  const auto hook = run(server, kToTheRow);
  insert_names({"gone@x.com", shop::kNull, "a@x.com, b@x.com", "grey@x.com", "good@x.com"});
  update({"1", "gone@x.com", "0"}, {"1", "mended@x.com", "0"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(server.envelopes(), UnorderedElementsAre("grey@x.com", "good@x.com", "mended@x.com"));
  EXPECT_THAT(letters(),
              UnorderedElementsAre("the mail server refused recipient gone@x.com (550 5.1.1 No such 5.1.1 user here)",
                                   HasSubstr("cannot make `to`: the address is null"),
                                   HasSubstr("'a@x.com, b@x.com' is not one email address")));

  insert_names({"abroad@x.com", "next@x.com"});
  ASSERT_TRUE(hook->reaches(base::WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("refused recipient abroad@x.com (554 5.7.1 Relay access denied). Fix: "));
  EXPECT_EQ(server.await_messages(4).back()["recipients"].dump(), R"(["next@x.com"])");
}

TEST_F(EmailDelivery, NoRecipientGetsAMessageTwiceBecauseAnotherWasRefused) {
  const MailServer server;
  auto hook = run(server, "to: [a@x.com, grey@x.com, gone@x.com], cc: '{{ name }}', text: hello");
  insert_names({"b@x.com"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(server.envelopes(), ElementsAre("a@x.com b@x.com", "grey@x.com"));
  EXPECT_EQ(server.messages()[0]["id"], server.messages()[1]["id"]);
  EXPECT_THAT(letters(), ElementsAre(AllOf(HasSubstr("refused recipient gone@x.com"),
                                           HasSubstr("it has gone to grey@x.com, a@x.com, b@x.com"))));

  must(hook_admin()->retry_dead({}));
  ASSERT_TRUE(eventually([&] { return letters().size() == 1; }));
  hook.reset();
  hook = run(server, "to: [a@x.com, grey@x.com, mended@x.com], cc: '{{ name }}', text: hello");
  must(hook_admin()->retry_dead({}));
  server.await_messages(3);
  EXPECT_THAT(server.envelopes(), ElementsAre("a@x.com b@x.com", "grey@x.com", "mended@x.com"));
}

TEST_F(EmailDelivery, AMessageOverTheServersLimitBecomesADeadLetter) {
  const MailServer server;
  const auto hook = run(server, "to: a@x.com, text: '{{ name }}'");
  insert_names({std::string(600'000, 'x'), "small"});
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(letters(), ElementsAre(HasSubstr("refused the message (552")));
  EXPECT_EQ(server.messages().size(), 1);
}

TEST_F(EmailDelivery, AServerThatIsSlowToAnswerOneMessageHoldsUpNoOtherAndNoStop) {
  const MailServer server;
  auto hook = run(server, kToTheRow, "concurrency: 4");
  insert_names({"hang@x.com"});
  server.await_messages(1);
  insert_names({"together1@x.com", "together2@x.com", "together3@x.com"});
  ASSERT_TRUE(eventually([&] { return hook->status().events == 3; }));
  const base::Instant stopped_at = base::now();
  hook.reset();
  EXPECT_LT(base::now() - stopped_at, base::Seconds(20));
}

TEST_F(EmailDelivery, AMessageThatIsConfirmedTooLateGoesAgainUnderItsIdOnANewConnection) {
  const MailServer server;
  const auto hook = run(server, kToTheRow, "timeout: 500ms");
  insert_names({"late@x.com"});
  ASSERT_TRUE(caught_up());
  const std::vector<Json> messages = server.messages();
  ASSERT_GE(messages.size(), 2);
  EXPECT_EQ(messages[1]["id"], messages[0]["id"]);
  EXPECT_NE(messages[1]["client_port"], messages[0]["client_port"]);
  EXPECT_THAT(hook->status().recent_errors,
              testing::Contains(testing::Field(&base::RecentError::message, HasSubstr("did not confirm the message"))));
}

TEST_F(EmailDelivery, AConnectionThatTheServerEndsIsNoFailureAndAnOutageLosesNothing) {
  MailServer server("starttls");
  const auto hook = run(server, kToTheRow, "concurrency: 1, max_backoff: 100ms");
  for (const char* name : {"last@x.com", "a@x.com", "b@x.com"}) update({"1", "", "0"}, {"1", name, "0"});
  ASSERT_TRUE(caught_up());
  const std::vector<Json> messages = server.messages();
  ASSERT_EQ(messages.size(), 3);
  EXPECT_NE(messages[0]["client_port"], messages[1]["client_port"]);
  EXPECT_EQ(messages[1]["client_port"], messages[2]["client_port"]);
  EXPECT_EQ(messages[2]["has_tls"], Json(true));
  EXPECT_THAT(hook->status().recent_errors, IsEmpty());

  server.stop();
  insert_names({"c@x.com"});
  EXPECT_TRUE(eventually([&] { return hook->error().contains("no reply from the mail server: Connection refused"); }))
      << hook->error();
  server.start();
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(server.envelopes(), ElementsAre("last@x.com", "a@x.com", "b@x.com", "c@x.com"));
}

TEST_F(EmailDelivery, AnAlertHasASummaryAnEndAndACooldown) {
  const MailServer server;
  const auto hook = run(server, "to: ops@x.com, resolved: '{{ name }} is back'", "becomes: stock < 10, cooldown: 1h");
  update({"1", "Mug", "12"}, {"1", "Mug", "9"});
  update({"1", "Mug", "9"}, {"1", "Mug", "20"});
  update({"1", "Mug", "20"}, {"1", "Mug", "4"});
  ASSERT_TRUE(caught_up());
  Texts shown;
  for (const Json& message : server.messages())
    shown.push_back(message["subject"].text() + "|" + message["text"].text());
  EXPECT_THAT(shown,
              ElementsAre("update on public.products|update on public.products\n\nid: 1\nname: Mug\nstock: 12 → 9\n",
                          "Resolved: update on public.products|Mug is back\n"));
}

std::string probe_error(const std::string& url, const std::string& keys, const std::string& from = "a@x.com") {
  const hook::HookConfig config(must(read_email(fmt::format("url: '{}', from: {}, to: b@x.com, {}", url, from, keys))));
  return support::error_of(config.check_endpoint({}));
}

TEST(EmailCheck, TestsTheConnectionTheLoginAndTheSenderAndSendsNothing) {
  const MailServer server("starttls", "ann:hunter2");
  const std::string trusting = fmt::format("tls: {{ca: '{}'}}, ", server.ca());
  const std::string login = "user: ann, password: hunter2";
  EXPECT_EQ(probe_error(server.url(), trusting + login), "no error");
  EXPECT_EQ(probe_error(server.url(), login), "no error");
  EXPECT_THAT(probe_error(server.url(), "starttls: true, " + login), HasSubstr("certificate is not trusted"));
  EXPECT_THAT(probe_error("smtp://localhost" + server.url().substr(server.url().rfind(':')), trusting + login),
              HasSubstr("or is for another name"));
  EXPECT_THAT(probe_error(server.url(), trusting + "user: ann, password: hunter3"),
              AllOf(HasSubstr("refused the login (535 5.7.8 ******* is wrong). Fix: "), Not(HasSubstr("hunter"))));
  EXPECT_THAT(probe_error(server.url(), trusting), AllOf(HasSubstr("wants a login"), HasSubstr("set `user`")));
  EXPECT_THAT(probe_error(server.url(), login, "banned@x.com"), HasSubstr("refused the sender (553 5.7.1 Not your"));
  EXPECT_THAT(probe_error("smtps" + server.url().substr(4), trusting), HasSubstr("cannot start TLS"));
  EXPECT_THAT(server.messages(), IsEmpty());
}

TEST(EmailCheck, KnowsServersWithoutTlsAndWithTlsFromTheStart) {
  const MailServer plain;
  EXPECT_EQ(probe_error(plain.url(), "starttls: false"), "no error");
  EXPECT_THAT(probe_error(plain.url(), "starttls: true, user: ann, password: hunter2"),
              HasSubstr("it does not offer STARTTLS"));
  EXPECT_THAT(probe_error(plain.url(), "user: ann, password: hunter2"), HasSubstr("offers no login"));

  const MailServer secure("smtps", "ann:hunter2");
  const std::string url = "smtps://ann:hunter2@" + secure.url().substr(secure.url().find("127"));
  EXPECT_EQ(probe_error(url, fmt::format("tls: {{ca: '{}'}}", secure.ca())), "no error");
  EXPECT_THAT(probe_error(url, ""), HasSubstr("certificate is not trusted"));
}

}  // namespace
}  // namespace sinks
