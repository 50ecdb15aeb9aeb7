"""Real programs from Debian's source packages, each behind the main() of subjects.py."""
import sys

from harness import BUILD, ROOT, need, run

sys.path.append(str(ROOT / "tests/guests"))

from debian import apt_options, fetching, mirrors  # noqa: E402

SQLITE = r"""
#include "sqlite3.h"
static sqlite3 *db;
static void prepare(void) {
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db, "create table t(id integer primary key, k, v); create index i on t(k);"
        "with recursive n(x) as (select 1 union all select x + 1 from n where x < 100000)"
        "insert into t select x, x * 7919 % 5003, printf('%x-%d', x * 40503, x) from n", 0, 0, 0);
}
static void work(long round) {
    char *sql = sqlite3_mprintf("update t set v = v || '', k = (k + 1) %% 5003 where k = %ld;"
        "select a.k, count(*), max(b.v) from t a join t b on b.id = a.id + a.k "
        "where a.k between %ld and %ld + 4 group by 1 order by 3", round * 31 % 5003,
        round * 17 % 4990, round * 17 % 4990);
    if (sqlite3_exec(db, sql, 0, 0, 0))
        abort();
    sqlite3_free(sql);
}
"""

LUA = r"""
#include "lauxlib.h"
#include "lualib.h"
static lua_State *state;
static void prepare(void) {
    luaL_openlibs(state = luaL_newstate());
    (void)luaL_dostring(state, "kept = {} function work(round) local words = {} "
        "for i = 1, 150 do words[i] = string.format('%x:%d', i * round % 65521, i) end "
        "table.sort(words, function(a, b) return a:reverse() < b:reverse() end) "
        "kept[round % 500] = words "
        "return (table.concat(words, ' '):gsub('%d+', function(n) return n + 1 end)) end");
}
static void work(long round) {
    lua_getglobal(state, "work");
    lua_pushinteger(state, round);
    lua_call(state, 1, 0);
}
"""

BZIP2 = r"""
#include <stdio.h>
#include "bzlib.h"
static char text[1 << 20], packed[1 << 16];
static void prepare(void) {
    for (unsigned at = 0, x = 1; at < sizeof(text) - 16; x = x * 1103515245 + 12345)
        at += sprintf(text + at, "%x ", (x >> 16) % 3001 * (x >> 29));
}
static void work(long round) {
    unsigned size = sizeof(packed);
    if (BZ2_bzBuffToBuffCompress(packed, &size, text + round * 4099 % 900000, 8000, 1, 0, 0))
        abort();
}
"""

DUKTAPE = r"""
#include "duktape.h"
static duk_context *context;
static void prepare(void) {
    duk_eval_string(context = duk_create_heap_default(), "var kept = []; function work(round) {"
        "var rows = []; for (var i = 0; i < 60; i++)"
        "rows.push({key: 'x' + i * round % 977, values: [i, round, Math.sqrt(i)]});"
        "rows.sort(function(a, b) { return a.key < b.key ? -1 : 1 });"
        "var text = JSON.stringify(rows); kept[round % 300] = JSON.parse(text);"
        "eval('(function(x) { return x + ' + round + ' })')(1);"
        "return text.replace(/[0-9]+/g, function(digits) { return digits.length }) }");
}
static void work(long round) {
    duk_get_global_string(context, "work");
    duk_push_int(context, round);
    duk_call(context, 1);
    duk_pop(context);
}
"""

TCC = r"""
#include "libtcc.h"
static void prepare(void) {}
static void work(long round) {
    TCCState *state = tcc_new();
    tcc_set_lib_path(state, OWN_FOLDER);
    tcc_add_sysinclude_path(state, LIBC_HEADERS);
    tcc_set_output_type(state, TCC_OUTPUT_OBJ);
    if (tcc_add_file(state, INPUT))
        abort();
    tcc_delete(state);
}
"""

LIBXML2 = r"""
#include <libxml/parser.h>
#include <libxml/xpath.h>
static char text[1 << 15];
static void prepare(void) {
    int at = sprintf(text, "<shop>");
    for (int i = 0; i < 100; i++)
        at += sprintf(text + at, "<item id='%d'><name>n%x &amp; co</name><price>%d</price>"
            "<tags><tag>t%d</tag><tag>u%d</tag></tags></item>", i, i * 40503, i * 37 % 101,
            i % 7, i % 11);
    sprintf(text + at, "</shop>");
}
static void work(long round) {
    char query[99];
    xmlChar *saved;
    int size;
    xmlDoc *document = xmlReadDoc(text, 0, 0, 0);
    xmlXPathContext *context = xmlXPathNewContext(document);
    sprintf(query, "sum(//item[price > %ld and contains(tags, 't3')]/price)", round % 100);
    xmlXPathObject *sum = xmlXPathEval(query, context);
    if (!document || !sum)
        abort();
    xmlDocDumpMemory(document, &saved, &size);
    xmlFree(saved);
    xmlXPathFreeObject(sum);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
}
"""

GLPK = r"""
#include "glpk.h"
static void prepare(void) { glp_term_out(GLP_OFF); }
static void work(long round) {
    glp_prob *problem = glp_create_prob();
    int rows[9];
    double values[9];
    unsigned x = round;
    glp_set_obj_dir(problem, GLP_MAX);
    glp_add_rows(problem, 80);
    glp_add_cols(problem, 120);
    for (int row = 1; row <= 80; row++)
        glp_set_row_bnds(problem, row, GLP_UP, 0, 100 + row);
    for (int column = 1; column <= 120; column++) {
        for (int i = 1; i <= 8; i++) {
            rows[i] = 10 * i - ((x = x * 1103515245 + 12345) >> 16) % 10;
            values[i] = 1 + (x >> 27);
        }
        glp_set_mat_col(problem, column, 8, rows, values);
        glp_set_col_bnds(problem, column, GLP_LO, 0, 0);
        glp_set_obj_coef(problem, column, 10 + column % 5);
    }
    if (glp_simplex(problem, 0) || glp_get_status(problem) != GLP_OPT)
        abort();
    glp_delete_prob(problem);
}
"""

MAIN = """
int main(int argc, char **argv) {
    long round = 0;
    prepare();
    FOR_EACH_TURN
        for (long rounds = atol(argv[1]); rounds--;)
            work(++round);
}
"""


def unpacked(package):
    folder = BUILD / "subjects" / package
    if not folder.exists():
        address, release = mirrors()["Debian"]
        arch = run("dpkg", "--print-architecture").stdout.strip()
        work = BUILD / "subjects/sources"
        (work / "lists/partial").mkdir(parents=True, exist_ok=True)
        (work / "sources.list").write_text(f"deb-src {address} {release} main\n")
        options = [*apt_options(release, arch), f"-oDir::Etc::SourceList={work}/sources.list",
                   f"-oDir::State::Lists={work}/lists"]
        fetching("apt-get", "-qq", *options, "update")
        fetching("apt-get", "-qq", *options, "source", "--download-only", package, cwd=work)
        run(need("dpkg-source"), "-x", next(work.glob(f"{package}_*.dsc")), folder)
    return folder


def sqlite():
    folder = unpacked("sqlite3")
    if not (folder / "sqlite3.c").exists():
        need("tclsh")
        run("sh", "-c", "./configure && make sqlite3.c", cwd=folder, timeout=600)
    return SQLITE, [f"-I{folder}", folder / "sqlite3.c"]


def lua():
    folder = unpacked("lua5.4") / "src"
    (folder / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH ""\n')
    return LUA, [f"-I{folder}",
                 *(path for path in sorted(folder.glob("*.c")) if path.stem not in ("lua", "luac"))]


def bzip2():
    folder = unpacked("bzip2")
    parts = "blocksort huffman crctable randtable compress decompress bzlib".split()
    return BZIP2, [f"-I{folder}", *(folder / f"{part}.c" for part in parts)]


def duktape():
    folder = unpacked("duktape") / "src"
    return DUKTAPE, [f"-I{folder}", folder / "duktape.c"]


def tcc():
    """It compiles Lua's parser, and reads the headers anew each time."""
    folder = unpacked("tcc")
    run("./configure", cwd=folder)
    multiarch = run(need("gcc"), "-print-multiarch").stdout.strip()
    lua()  # which completes its headers
    return TCC, [f"-I{folder}", f'-DOWN_FOLDER="{folder}"',
                 f'-DLIBC_HEADERS="/usr/include/{multiarch}"',
                 f'-DINPUT="{unpacked("lua5.4")}/src/lparser.c"', folder / "libtcc.c"]


def libxml2():
    folder = unpacked("libxml2")
    if not (folder / "config.h").exists():
        run("./configure", "--with-minimum", "--with-tree", "--with-xpath", "--with-output",
            "--without-lzma", "--without-zlib", cwd=folder, timeout=600)
    parts = ("SAX2 buf chvalid dict encoding entities error globals hash list parser "
             "parserInternals threads tree uri valid xmlIO xmlmemory xmlsave xmlstring xpath")
    return LIBXML2, [f"-I{folder}", f"-I{folder}/include",
                     *(folder / f"{part}.c" for part in parts.split())]


def glpk():
    folder = unpacked("glpk") / "src"
    parts = sorted(path for path in folder.iterdir() if path.is_dir())
    return GLPK, [*(f"-I{path}" for path in (folder, *parts)),
                  *(path for path in sorted(folder.glob("*/*.c")) if path.stem != "main")]


REAL_PROGRAMS = {"SQLite": sqlite, "Lua": lua, "bzip2": bzip2, "Duktape": duktape, "TinyCC": tcc,
                 "libxml2": libxml2, "GLPK": glpk}
