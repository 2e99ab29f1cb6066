job "functions" {
  task "values" {
    config {
      numeric = [abs(-1.5), ceil(-1.5), floor(1.5), log(8, 2), log(1000, 10), max(1, "2"), min(3, 0.5), signum(-5)]
      powers  = ["${pow(2, 0.5)} ", "${pow(2, 70)} ", pow(10, -1), parseint("-fF", 16), parseint("Zz", 62)]
      cases   = [upper("straße é"), lower("İΣ ΑΣ"), title("a-b c_d e'f é.x 1a")]
      trims   = [chomp("a\r\n\n"), trim("?!a!", "!?"), trim("a", ""), trimprefix("aab", "a"), trimsuffix("abb", "b"), trimspace(" \ta\n")]
      pieces  = [split(",", "a,,b"), split("", "abc"), split(",", ""), join("-", ["a"], [1]), indent(2, "a\n\nb\n")]
      letters = [strlen("x\u0301👍🏽🇩🇪\r\n"), strrev("ab👍🏽"), reverse("abc"), substr("hello", 1, 2), substr("hello", -3, -1), substr("hello", -9, 2), substr("hello", 9, 2), substr("hello", 1, 0)]
      replaced = [
        replace("abc", "", "-"), replace("a/b/", "/b/", "x"),
        regex_replace("abc", "(?P<n>b)", "$1x|$${1}x|$n|$$|$0|$9|$"), regex_replace("abc", "b*", "-"),
        regex_replace("aé", "", "-"), regex_replace("é1b22", "[[:digit:]]+|\\pL$", "#"), regex_replace("aa", "^a", "b"),
      ]
      formatted = [
        format("%v|%#v|%5s|%-5s|%.2s|%05s|%t|%q|%%|%[1]v|%v", 1.5, "a", "b", "c", "def", "g", true, "a\"<"),
        format("%05d|%+d|% d|%x|%X|%o|%b|%#x|%.3d|%-4d|", -4, 5, 6, 255, 255, 8, 5, 255, 5, "7"),
        format("%e|%E|%g|%g|%G|%.3g|%f|%8.3f|%010.2f|%.0f|%e", 12345.678, 1, 1e21, 1234567, 1e-7, 1234.5, 1, 1 / 3, -1.5, 2.5, 0),
        format("%v %v %v %v %v %5v %v %v", [1], { a = 1 }, null, 1e21, 100000, -1, 0.00001, 0),
        formatlist("%s-%s", ["a", "b"], "c"), formatlist("a"), formatlist("%s", []),
      ]
      lists = [
        chunklist([1, 2, 3], 2), chunklist([1, 2], 0), coalesce(null, "", "a"), coalesce(1, "a"), coalescelist([], [1]),
        compact(["a", "", null, 0]), concat([1], ["a"]), concat(split(",", "a"), range(1)), contains([1], "1"), contains(["a"], "a"),
        distinct([2, 1, "1", 2]), element([1, 2], 3), element([1, 2], -1), flatten([[1, [2]], { a = [1] }, null]),
        index(["a", "b"], 1), length([1, 2]), range(3), range(3, 0), range(0, 1, 0.4), slice([1, 2, 3], 1, 2), sort([10, 9]),
      ]
      maps = [
        keys({ b = 1, a = 2 }), values({ b = 1, a = 2 }), lookup({ a = 1 }, "a", 2), lookup(convert({ a = 1 }, map(string)), "b", 2),
        merge({ a = 1, b = 1 }, null, { b = "x" }), merge(), zipmap(["a", "b"], [1, "x"]),
      ]
      sets = [setintersection([1, 2], [2, 3]), setunion([3, 10, 1], [2]), setunion(["b"], [1]), setproduct([2, 1], ["a", "b"]), setproduct([], [1])]
      types = [
        can([][0]), can(1), try([][0], {}.a, "last"), convert("1", number), convert([1, true], list(string)),
        convert({ a = "1", b = 2 }, object({ a = number })), convert(["true", 2], tuple([bool, string])),
      ]
      encodings = [
        base64encode("é"), base64decode("aG\nk="), urlencode("a b~*/é"), csvdecode("a,b\n1,\"2,\"\"\"\n\n3,4"),
        jsonencode({ b = 1.50, a = "<é>&\u2028\u0001", c = [null, true] }), jsondecode("{\"a\": [1.0, \"\\u00e9\", null]}"),
      ]
      yaml = [
        yamlencode({ a = [1, "b", { c = null, d = [1, [2, 3]] }, []], e = {}, f = "x\ny\n", g = 1.5, i = "é\t", j = "a\n b" }),
        yamlencode("a"), yamlencode(1), yamlencode(null), yamlencode({ a = join(" ", range(50)) }),
        yamldecode("a: [yes, no, y, ~, 010, 0x1f, 0o17, 1e3, 1_000, '1', 2001-01-01, 1:30, !!str 1]\n1: &x {b: 1}\nc:\n  <<: *x\n  d: |\n    text\n"),
      ]
      paths = [basename(""), basename("/"), basename("a/b/"), dirname("a"), dirname("a/b/"), dirname("/a/../b/c"), abspath("x/../y"), pathexpand("a"), pathexpand("~/a")]
      files = [
        file("parts/inner/two.txt"), filebase64("parts/one.txt"), fileexists("parts/one.txt"), fileexists("parts/none"),
        fileset("parts", "*.txt"), fileset("parts", "**/*.txt"), fileset(".", "parts/*.{txt,yaml}"), fileset("parts", "**"),
      ]
      dates = [
        formatdate("YYYY YY MMMM MMM MM M DD D EEEE EEE hh h HH H AA aa mm m ss s ZZZZZ ZZZZ ZZZ Z 'a''b' ''", "2018-01-02T00:04:05.5Z"),
        formatdate("H aa ZZZZZ ZZZZ ZZZ Z", "2018-01-02T23:04:05-08:30"),
        timeadd("2018-01-02T23:04:05.9+01:00", "1h0.2s"), timeadd("2018-01-02T23:04:05+00:00", "-1h"),
      ]
      hashes   = [md5("é"), sha1("a"), sha256("a"), sha512("a"), uuidv5("dns", "a"), uuidv5("6ba7b811-9dad-11d1-80b4-00c04fd430c8", "a")]
      random   = [strlen(uuidv4()), substr(uuidv4(), 14, 1), uuidv4() == uuidv4(), substr(bcrypt("a", 4), 0, 7), strlen(bcrypt("a"))]
      networks = [cidrhost("10.0.0.5/24", -1), cidrhost("fd00::/64", 5), cidrnetmask("10.0.0.0/12"), cidrsubnet("10.0.0.0/8", 8, 2), cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)]
    }
  }
}
