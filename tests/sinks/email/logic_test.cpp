#include <gmock/gmock.h>

#include "base/net/smtp_transcript.h"
#include "base/text/text.h"
#include "sinks/email/email.h"
#include "sinks/email/failures.h"
#include "sinks/email/message.h"
#include "sinks/hook/deliver/delivery_queue.h"
#include "tests/sinks/email/read_email.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

namespace sinks::email {
namespace {

using support::error_of;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Step = base::MailOutcome::Step;
using Tls = base::MailEnvelope::StartTls;

/// What `list` gives for a product of that name: each mailbox as NAME|ADDRESS, or the error.
std::string rendered(const std::string& list, const std::string& name, bool is_optional = false) {
  const schemas::TableSchema table = shop::products();
  const shop::Values values = {"1", name, "0"};
  const std::vector<schemas::Cell> row = shop::cells(values);
  const rules::BoundTemplate bound = must(must(rules::Template::parse(list)).bind(table));
  const auto mailboxes = render_addresses(bound, {.after = shop::row_of(row)}, is_optional);
  if (!mailboxes) return mailboxes.error().message;
  std::string text;
  for (const Mailbox& mailbox : *mailboxes) text += fmt::format("[{}|{}]", mailbox.name, mailbox.address);
  return text;
}

TEST(EmailAddresses, APlaceholderGivesOneAddressOrNone) {
  EXPECT_EQ(rendered("{{ name }}", " o'neil+shop@Mail.example.com\n"), "[|o'neil+shop@Mail.example.com]");
  EXPECT_EQ(rendered("{{ name }}@example.com, root@localhost", "ann"), "[|ann@example.com][|root@localhost]");
  for (const std::string& bad : std::vector<std::string>{"ann",
                                                         "@x.com",
                                                         "a@",
                                                         "a@x.com, b@x.com",
                                                         "a@x.com;b@x.com",
                                                         "a@x.com b@x.com",
                                                         "Ann <a@x.com>",
                                                         "a@x.com\r\nBcc: b@x.com",
                                                         "a@x.com>\r\nRCPT TO:<b@x.com",
                                                         "\"a\"@x.com",
                                                         "a@b@x.com",
                                                         "a..b@x.com",
                                                         "a@x.com.",
                                                         "b%y.com@x.com",
                                                         "y.com!b@x.com",
                                                         "@y.com:a@x.com",
                                                         "=?utf-8?q?b=40y.com?=@x.com",
                                                         "a@[127.0.0.1]",
                                                         "é@x.com",
                                                         "a\1@x.com",
                                                         std::string(65, 'a') + "@x.com",
                                                         "a@" + std::string(253, 'x')})
    EXPECT_THAT(rendered("{{ name }}", bad), HasSubstr("is not one email address")) << bad;
  EXPECT_THAT(rendered("{{ name }}@example.com", "b@y.com, a"), HasSubstr("is not one email address"));
  EXPECT_EQ(rendered("{{ name }}@example.com", shop::kNull), "the address is null");
  EXPECT_EQ(rendered("{{ name }}", " "), "the address is empty");
  EXPECT_EQ(rendered("{{ name }}, b@x.com", shop::kNull, true), "[|b@x.com]");
  EXPECT_THAT(rendered("{{ name }}", "ann", true), HasSubstr("is not one email address"));
  EXPECT_THAT(rendered("{{ 1 / stock }}@x.com", "a"), HasSubstr("division by zero"));
}

TEST(EmailAddresses, ANameStaysAName) {
  for (const char* list : {"{{ name }} <a@x.com>", "\"{{ name }}\" <a@x.com>"}) {
    EXPECT_EQ(rendered(list, "\" <b@y.com>,\r\nBcc: \\"), "[\" <b@y.com>, Bcc: \\|a@x.com]");
    EXPECT_EQ(rendered(list, shop::kNull), "[|a@x.com]");
  }
  EXPECT_EQ(rendered(R"("Lee, \"A\"" <a@x.com> , b@x.com)", ""), "[Lee, \"A\"|a@x.com][|b@x.com]");
}

TEST(EmailMessage, ItsIdIsTheEventsAndTheSinks) {
  const Mailbox from{"Shop", "shop@example.com"};
  EXPECT_EQ(message_id("shop-0A-0-t17", "low_stock", from), "<shop-0A-0-t17.low_stock@example.com>");
  EXPECT_THAT(message_id("a>\r\nBcc: b", "s", from), testing::MatchesRegex("<[0-9a-f]{32}\\.s@example\\.com>"));
  EXPECT_NE(message_id("a b", "s", from), message_id("a  b", "s", from));
}

TEST(EmailMessage, IsPlainAsciiWithNoLineThatAServerCouldTakeForItsEnd) {
  const Message message{.from = {"Shop", "shop@x.com"},
                        .to = {{"Zoë", "z@x.com"}},
                        .bcc = {{"", "audit@x.com"}, {"", "Z@x.com"}},
                        .subject = "Hello",
                        .text = "a=é \n.\r.\r\n" + std::string(75, 'x') + ".",
                        .id = "<1.s@x.com>",
                        .unix_seconds = 1'700'000'000};
  EXPECT_EQ(encoded_message(message),
            "Date: Tue, 14 Nov 2023 22:13:20 +0000\r\nFrom: \"Shop\" <shop@x.com>\r\n"
            "To: =?utf-8?B?Wm/Dqw==?= <z@x.com>\r\nSubject: Hello\r\nMessage-ID: <1.s@x.com>\r\n"
            "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\n"
            "Content-Transfer-Encoding: quoted-printable\r\n\r\na=3D=C3=A9=20\r\n=2E\r\n=2E\r\n" +
                std::string(75, 'x') + "=\r\n=2E\r\n");
  EXPECT_THAT(recipients_of(message), ElementsAre("z@x.com", "audit@x.com"));
}

TEST(EmailSettings, AMistakeIsRefusedWithItsPlaceAndNoSecret) {
  const std::string ends = ", from: a@x.com, to: b@x.com";
  const std::string url = "url: 'smtp://mail.invalid', ";
  const std::pair<std::string, const char*> cases[] = {
      {"url: 'https://u:hunter2@mail.invalid'" + ends, "not a valid smtp or smtps URL"},
      {"url: 'smtp://u:12/hunter2@mail.invalid'" + ends, "not a valid smtp or smtps URL"},
      {"url: 'smtp://{{ name }}'" + ends, "cannot have placeholders"},
      {url + "user: u, password: hunter2, starttls: false" + ends, "in the clear"},
      {"url: 'smtp://u:hunter2@mail.invalid', starttls: false" + ends, "in the clear"},
      {"url: 'smtp://u:hunter2@mail.invalid', password: hunter2" + ends, "both in the URL and"},
      {"url: 'smtps://mail.invalid', starttls: false" + ends, "does not apply to smtps"},
      {url + "password: hunter2" + ends, "the login has no user"},
      {url + "batch: 10" + ends, "batch does not apply"},
      {url + "concurrency: 65" + ends, "from 1 to 64"},
      {url + "to: b@x.com", "mail.email: it has no `from`"},
      {url + "from: '{{ name }}', to: b@x.com", "email.from: the sender cannot have placeholders"},
      {url + "from: 'a@x.com, b@x.com', to: b@x.com", "one sender"},
      {url + "from: a@x.com, to: [b@x.com, bob]", "email.to: 'bob' is not one email address"},
      {url + "from: a@x.com, to: []", "the list is empty"},
      {url + "from: a@x.com, to: 'Bob <b@x.com'", "never closed"},
      {url + "from: a@x.com, to: '{{ name }}; c@x.com'", "entry 1 cannot give one email address"},
      {url + "from: a@x.com, to: '{{ name }}'", "would get all its columns"},
  };
  for (const auto& [keys, expected] : cases) {
    EXPECT_THAT(error_of(read_email(keys)), HasSubstr(expected)) << keys;
    EXPECT_THAT(error_of(read_email(keys)), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(error_of(read_email("url: 'smtp://mail.invalid'" + ends, "per: transaction")),
              HasSubstr("only one of its changes"));
}

TEST(EmailSettings, TlsIsRequiredExceptToThisMachine) {
  const auto tls_of = [](const ServerSettings& settings, const base::TlsFiles& files = {}) {
    return must(Server::make(settings, files)).start_tls;
  };
  EXPECT_EQ(tls_of({"smtp://mail.invalid"}), Tls::kRequired);
  EXPECT_EQ(tls_of({"smtp://127.0.0.1.invalid"}), Tls::kRequired);
  EXPECT_EQ(tls_of({.url = "smtp://mail.invalid", .starttls = false}), Tls::kNever);
  EXPECT_EQ(tls_of({"smtp://localhost", "u", "p"}), Tls::kIfOffered);
  EXPECT_EQ(tls_of({"smtp://localhost"}, {.ca = "ca.pem"}), Tls::kRequired);
  const Server server = must(Server::make({"smtps://a%40x.com:p%2Fw@mail.invalid:465/me"}, {}));
  EXPECT_THAT((std::array{server.url, server.user, server.password}),
              ElementsAre("smtps://mail.invalid:465/me", "a@x.com", "p/w"));
}

TEST(EmailSettings, HasDefaultsOfItsOwn) {
  const std::string keys = "url: 'smtp://mail.invalid', from: a@x.com, to: b@x.com";
  const HookOptions usual = must(read_email(keys));
  EXPECT_EQ(usual.concurrency, 3);
  EXPECT_EQ(usual.timeout, base::Seconds(60));
  EXPECT_EQ(usual.dead_letter_after, std::chrono::days(4));
  const HookOptions own = must(read_email(keys + ", concurrency: 16", "timeout: 15s, dead_letter: {after: 1h}"));
  EXPECT_EQ(own.concurrency, 16);
  EXPECT_EQ(own.timeout, base::Seconds(15));
  EXPECT_EQ(own.dead_letter_after, std::chrono::hours(1));
}

TEST(SmtpTranscript, TellsWhoWasReachedAndWhoWasRefused) {
  base::SmtpTranscript transcript;
  const auto play = [&](std::string_view lines) {
    for (const std::string_view line : base::split(lines, '\n'))
      line.starts_with("> ") ? transcript.sent(line.substr(2)) : transcript.received(line);
  };
  play(
      "220 hi\n> EHLO me\n250-hi\n250 AUTH PLAIN\n> AUTH PLAIN\n334 \n> AHUAcA==\n235 ok\n> MAIL FROM:<s@x>\n250\n"
      "> RCPT TO:<a@x>\n550-no\r\n550 such\r\n> RCPT TO:<b@x>\n251 ok\n> DATA\n354 go");
  EXPECT_TRUE(transcript.outcome().has_logged_in);
  EXPECT_FALSE(transcript.last_reply());
  EXPECT_THAT(transcript.outcome().reached, testing::IsEmpty());
  play("250 queued\n> QUIT\n221 bye");
  EXPECT_EQ(transcript.last_reply()->text, "queued");
  EXPECT_THAT(transcript.outcome().reached, ElementsAre("b@x"));
  ASSERT_EQ(transcript.outcome().refused.size(), 1);
  EXPECT_EQ(transcript.outcome().refused[0].reply.text, "no such");
}

hook::FailedAttempt refusal(Step step, int code, const std::string& text) {
  base::HttpReply reply{.status = code, .body = text, .mail = base::MailOutcome{step}};
  if (step == Step::kRecipients) reply.mail->refused = {{"a@x.com", {code, text}}};
  return failure_of_exchange(reply, {}).value();
}

TEST(EmailFailures, OnlyABadAddressOrSizeIsGivenUpOnAtOnce) {
  const auto verdict = [](Step step, int code, const std::string& text) {
    const hook::FailedAttempt failed = refusal(step, code, text);
    EXPECT_THAT(failed.error.fix, Not(testing::IsEmpty()));
    return fmt::format("{} {}", failed.about_event ? "event" : "server", failed.is_final ? "final" : "again");
  };
  EXPECT_EQ(verdict(Step::kRecipients, 550, "5.1.1 User unknown in relay recipient table"), "event final");
  EXPECT_EQ(verdict(Step::kRecipients, 550, "Unrouteable address"), "event final");
  EXPECT_EQ(verdict(Step::kRecipients, 550, "relay not permitted"), "event again");
  EXPECT_EQ(verdict(Step::kRecipients, 554, "5.7.1 Access denied"), "event again");
  EXPECT_EQ(verdict(Step::kRecipients, 553, "5.1.8 Domain not found"), "event again");
  EXPECT_EQ(verdict(Step::kRecipients, 450, "4.2.0 Greylisted"), "event again");
  EXPECT_EQ(verdict(Step::kRecipients, 421, "Closing"), "server again");
  EXPECT_EQ(verdict(Step::kRecipients, 530, "5.7.0 Log in"), "server again");
  EXPECT_EQ(verdict(Step::kSender, 552, "Too large"), "event final");
  EXPECT_EQ(verdict(Step::kSender, 550, "No"), "server again");
  EXPECT_EQ(verdict(Step::kMessage, 554, "Sender is not verified"), "event again");
  EXPECT_EQ(verdict(Step::kMessage, 451, "Disk full"), "server again");
  EXPECT_EQ(verdict(Step::kGreeting, 554, "Go away"), "server again");
  EXPECT_EQ(refusal(Step::kLogin, 535, "No").wait, std::chrono::minutes(1));
}

TEST(EmailFailures, RefusedRecipientsDoNotSlowTheOthers) {
  hook::DeliveryQueue queue({.pacing = {.concurrency = 2}}, 1);
  const base::Instant now = base::now();
  for (int key = 0; key < 30; ++key) queue.add({.key = std::to_string(key)});
  for (int count = 0; count < 20; ++count)
    queue.failed(queue.next(now).value().id, refusal(Step::kRecipients, count % 2 == 0 ? 450 : 550, "No"), now);
  EXPECT_TRUE(queue.next(now));
  EXPECT_TRUE(queue.next(now));
}

}  // namespace
}  // namespace sinks::email
