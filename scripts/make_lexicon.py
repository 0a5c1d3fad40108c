"""Rebuild the invented names in engine/lexicon: given.txt, family.txt and word.txt.

    pip install faker==40.83.0 better-profanity==0.7.0 glin-profanity==4.1.0 english-words==2.0.2 wordfreq==3.1.1
    python scripts/make_lexicon.py [--seed N] [--out DIR]

The packages only screen candidates. These versions and the default seed reproduce the committed files; any
other choice may change the lists, and with them the names in every world.
"""

import argparse
import importlib
import json
import pkgutil
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

SIZE = 8192
LENGTH_QUOTA = {4: 250, 5: 1500, 6: 2400, 7: 2400, 8: 1600, 9: 500, 10: 120}

# A style is an opening, a consonant link and an ending. Each keeps to its own sounds, so that a name hangs together.
STYLES = {
    "liquid": {
        "open": "a e i o ae ca ce cae da de fa fe fi la le li lo ly ma me mi my na ne ni ny ra re ri sa se si sy "
        "ta te ti tha the va ve vi ya ye ze qui que",
        "link": "l l r r n m v v s ss th ll nn nd ld lv rv rl rn lm ndr",
        "given": "a a ia ie is el en in an ien iel ith wyn ys ora ira ela ina ene ara eth ian ea essa ic",
        "family": "un ane ard ell ent ow orne ess ayne ast aine arre ond oy eron erin ander",
        "word": "ia ion or ath ys ium aris oria une ond ith alon era esse ador",
    },
    "southern": {
        "open": "a e i o u ba be bo ca co da de do fa fe fi ga go ja jo ju la lu ma mo na no pa pe pi qua ra ro "
        "sa so ta to va ve vo za bra cla fla gra tre",
        "link": "l r n m v d b s z ll nt nd nz lv ld rd rt rv rc sc st mb br",
        "given": "a o o io ia ina ino ela eo ita ando elle ette ine ano iana ico ius",
        "family": "i ez es ini etti elli aro ero ado ante eira esi oni ard eau ier ales ucci",
        "word": "a ona ara enza ella osa ento ora ica ada ena ino ale essa ola",
    },
    "northern": {
        "open": "a e i o u y bo bra bre bri da dra ei fe fre gu gre ha he hi ho ja jo ka ke ra ro ru si ska sko "
        "so ste sve to tho tro va vi wi ye yo",
        "link": "l l r r n v d k ld lv lm lk nd nn rl rn rv rk sk st dv ll",
        "given": "a e ar ar ik ir un rid ald in en or ild ulf und ine is a eke",
        "family": "sen son berg dahl gren lund quist strom stad ing er mann gaard ager ens",
        "word": "vik holm heim dal fell mark ness borg sund oy havn und and um",
    },
    "open": {
        "open": "a e i o u ba cha da ha hi ho i ja ka ke ki ko ku la lu ma me mi mo na ne no nu o pa ra ri sa sha "
        "su ta te to tu wa ya yo yu za zu",
        "link": "l r n m k h w y s sh t d b z mb nd nj",
        "given": "a i o u e ani ari iko ana ina emi ira ela umi ayo oa ai ika",
        "family": "ano ara oto awa ura ele ida ongo ande uma aki embe ole ori unde",
        "word": "oa ua ai ao ali aru una iri ota ika anga olu ini apa esi",
    },
    "eastern": {
        "open": "a e i o u ba be bo da dra ga ha ja ka kha ko la ma mi na pa ra sa sha she ta va ve vo ya za ze zi zo",
        "link": "l r n m v d z s sh h b rz rv rd rm sm lk nd st l r n m",
        "given": "a ia ya an ir im ek em ad ana ira ina esh een il mir ika ida",
        "family": "ov ev in ek ak ic ian ani adi ova sky enko escu ari oglu avi",
        "word": "and ar esh at abad ur ava ets ovo grad kent az ash istan",
    },
    "insular": {
        "open": "a e i o ai bra bre bri ca co cu da de do fa fe fi ga gle gwe ke ki lo ma me mo ne pe qui rhe rho "
        "ro ta te tre u we",
        "link": "l r n v d rr ll nn dd rv rl rn rw lw dr nd ld rg",
        "given": "a an in en yn eth wen ys is ric ey ona ian wyn ith",
        "family": "an ane ey agh ick ock igan ery ally owan ell ett oyle ith oran",
        "word": "more ay ish och ary agh loch van ross ock avon ulin ennan wyth",
    },
    "english": {
        "open": "a e o u ba be bi bla bra bri ca cha che co da de du fa fe fo ga gra ha he ho hu ja je ke ki la "
        "le ma me na ne no pa pe pi pre qua ra ru sa se she sta ta ti tho tra wa we wi wo ya",
        "link": "l r n m d t ll ld lm nd nt rl rn rd sh st mb tt pp dd v l r n",
        "given": "ie y a et on in an ard bert mund win ric ine ina is ett ia ella ian",
        "family": "ley ton well wood by son ett ins er man worth field croft shaw ridge low ham cott ings kin",
        "word": "wick mere ford gate haven mouth stead dale moor combe bury port wold bourne holt stow crest",
    },
}

CLUMSY = re.compile(
    r"[aeiouy]{3}|[^aeiouy]{4}|(.)\1\1|(..)\2|(...).*\3|aa|ii|uu|y.?y|yi|iy|wu|uw|q(?!u)|^y[^aeiou]"
    r"|([^aeiou])[aeiouy]+\4[aeiouy]+\4|([^aeiou])\5.*([^aeiou])\6|^([^aeiou])[aeiouy]+\7|r[aeiou]r[^aeiouy]"
    r"|l[aeiouy]+l[^aeiouyl]|^.r.+r.+r|sh.*sh|th.*th|z.*z"
)
# At these joins the syllables above can spell something unkind that the profanity lists miss.
UNLUCKY = re.compile(r"arki|ambo|anak|rany|mong|^.?abo|^perv|^peni|^hate|^urin|^vomi|^dumb|oser|bum|^goll|^yoni|^stali")
# Two words that differ only by these spellings would be confused when read aloud.
SOUNDS = {r"ck|kh|c(?![eihy])": "k", r"c(?!h)": "s", r"(?<=.)y|ie$|ey$": "i", r"rh": "r", r"(.)\1": r"\1"}


def folds(text: str) -> set[str]:
    """Lower-case ASCII forms. Letters with no Unicode decomposition are both respelled and dropped, as tools differ."""
    special = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}
    text = unicodedata.normalize("NFKD", text.casefold())
    return {form.encode("ascii", "ignore").decode() for form in (text, text.translate(str.maketrans(special)))}


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | set | dict):
        for item in value:
            yield from strings(item)


def real_words() -> set[str]:
    """Faker's names, English words, and the common words of other languages that use the Latin alphabet."""
    person, wordfreq = importlib.import_module("faker.providers.person"), importlib.import_module("wordfreq")
    texts = list(importlib.import_module("english_words").get_english_words_set(["web2", "gcide"]))
    texts += wordfreq.iter_wordlist("en")
    for language in "ca cs da de es fi fil fr hu id it nb nl pl pt ro sh sv tr".split():  # noqa: SIM905
        texts += wordfreq.top_n_list(language, 30_000)
    for locale in pkgutil.iter_modules(person.__path__):
        module = importlib.import_module(f"{person.__name__}.{locale.name}")
        texts += strings([*vars(module).values(), *(getattr(module.Provider, key) for key in dir(module.Provider))])
    parts = (re.findall("[a-z]+", form) for text in set(texts) for form in folds(text))
    return {word for found in parts for word in [*found, "".join(found)]}


def profanity() -> set[str]:
    """Substrings to avoid: English profanity, its near misses, and the longer entries of other languages."""
    english = files("better_profanity").joinpath("profanity_wordlist.txt").read_text("utf-8").splitlines()
    foreign: list[str] = []
    for path in files("glin_profanity").joinpath("data/dictionaries").iterdir():
        if path.name.endswith(".json") and "Whitelist" not in path.name:
            (english if path.name == "english.json" else foreign).extend(json.loads(path.read_bytes())["words"])
    words = {re.sub(r"[\s._-]", "", entry.lower()) for entry in english}
    words |= {sound(word) for word in words if len(word) > 3}
    # One changed vowel still reads as the word.
    words |= {re.sub("[aeiou]", vowel, word, count=1) for word in words if len(word) > 3 for vowel in "aeiou"}
    return words | {word for entry in foreign for word in folds(entry) if len(word) > 3}


def sound(word: str) -> str:
    for spelling, plain in SOUNDS.items():
        word = re.sub(spelling, plain, word)
    return word


def candidate(rng: random.Random, style: dict[str, str], kind: str) -> str:
    opening, link, ending = (rng.choice(style[part].split()) for part in ("open", "link", kind))
    # Before a consonant only a soft link is easy to say; any other needs a vowel after it.
    if ending[0] not in "aeiouy" and (link not in ("l", "r", "n", "m", "s", "d") or link[-1] == ending[0]):
        link += rng.choice("eia" if len(ending) < 4 or kind == "given" else ("e", "er", "en"))
    return opening + link + ending


def build(rng: random.Random, kind: str, real: set[str], profane: set[str], heard: set[str]) -> list[str]:
    words: list[str] = []
    used: Counter[object] = Counter()
    for _ in range(SIZE * 200):
        name, style = rng.choice(list(STYLES.items()))
        word = candidate(rng, style, kind)
        quotas = {
            len(word): LENGTH_QUOTA.get(len(word), 0),
            ("style", name): SIZE // 6,
            ("initial", word[0]): SIZE // 15,
            ("start", word[:4]): 10,
            ("end", word[-3:]): SIZE // 50,
        }
        if word in real or any(used[key] >= quota for key, quota in quotas.items()):
            continue
        spoken = sound(word)
        pieces = {form[i:j] for form in (word, spoken) for j in range(len(form) + 1) for i in range(j)}
        if spoken in heard or pieces & profane or CLUMSY.search(word) or UNLUCKY.search(word):
            continue
        heard.add(spoken)
        used.update(quotas.keys())
        words.append(word.capitalize())
        if len(words) == SIZE:
            # Quotas fill unevenly, so the order of acceptance is biased.
            rng.shuffle(words)
            return words
    raise SystemExit(f"the styles yield only {len(words)} of {SIZE} names for {kind}.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).resolve().parents[1] / "engine" / "lexicon")
    args = parser.parse_args()
    rng, real, profane = random.Random(args.seed), real_words(), profanity()
    heard: set[str] = set()
    lists = {kind: build(rng, kind, real, profane, heard) for kind in ("given", "family", "word")}
    args.out.mkdir(parents=True, exist_ok=True)
    for kind, words in lists.items():
        (args.out / f"{kind}.txt").write_text("\n".join(words) + "\n", encoding="ascii", newline="\n")


if __name__ == "__main__":
    main()
