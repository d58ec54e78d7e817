#include "schemas/type_name.h"

#include <gmock/gmock.h>

namespace schemas {
namespace {

std::string described(const TypeName& type) {
  std::string text = type.name;
  for (const int64_t modifier : type.modifiers) text += "|" + std::to_string(modifier);
  return text;
}

TEST(TypeNames, AreSplitIntoANameAndModifiers) {
  for (const auto& [spelling, expected] :
       std::vector<std::pair<std::string, std::string>>{{"integer", "integer"},
                                                        {"numeric(12,-2)", "numeric|12|-2"},
                                                        {"timestamp(3) with time zone", "timestamp with time zone|3"},
                                                        {"character varying(9)[]", "character varying[]|9"},
                                                        {R"("char")", "char"},
                                                        {R"t("My s"."a""b(1)"(4))t", R"(My s.a"b(1)|4)"},
                                                        {"public.geometry(Point,4326)", "public.geometry"},
                                                        {"int(11) unsigned", "int unsigned|11"},
                                                        {R"(enum('a) "b','c'))", "enum"},
                                                        {"odd(", "odd("},
                                                        {"", ""}}) {
    EXPECT_EQ(described(TypeName::parse(spelling)), expected);
  }
}

TEST(TypeNames, TellAnArrayFromItsElements) {
  EXPECT_TRUE(TypeName::parse("bit(2)[]").is_array());
  EXPECT_EQ(TypeName::parse("bit(2)[]").element_name(), "bit");
  EXPECT_FALSE(TypeName::parse("bit(2)").is_array());
  EXPECT_EQ(TypeName::parse("bit(2)").element_name(), "bit");
}

TEST(TypeNames, ResolveADomainToItsBaseType) {
  using enum UserType::Kind;
  const std::vector<UserType> types = {{kDomain, "s", "Price", {"numeric(8,2)"}},
                                       {kDomain, "s", "fee", {R"(s."Price")"}},
                                       {kEnum, "s", "mood", {"sad"}},
                                       {kDomain, "s", "loop", {"s.loop"}}};
  EXPECT_EQ(described(TypeName::resolve("s.fee", types)), "numeric|8|2");
  EXPECT_EQ(described(TypeName::resolve("s.fee[]", types)), "s.fee[]");
  EXPECT_EQ(described(TypeName::resolve("s.loop", types)), "s.loop");
  EXPECT_EQ(find_user_type(types, TypeName::resolve("s.mood", types).name), &types[2]);
  EXPECT_EQ(find_user_type(types, "mood"), nullptr);
}

}  // namespace
}  // namespace schemas
