//! Describes how each modelled external function behaves.
//!
//! An attribute that claims no more than this, such as `nounwind` on `malloc`, is harmless. One that
//! claims more is noted as unmodelled.

use phizz_ir::{Access, Acts, Conduct, Escapes, ParamConduct};

/// How many arguments of `printf` are described. An attribute on a later one is unmodelled.
const MAX_PARAMS: usize = 32;

/// Functions whose meaning LLVM takes from their name, even where a module defines them. These are the ones on
/// integers, strings and memory.
pub(super) const BUILT_IN: &[&str] = &[
    "abort",
    "abs",
    "aligned_alloc",
    "atoi",
    "atol",
    "atoll",
    "bcmp",
    "bcopy",
    "bzero",
    "calloc",
    "exit",
    "ffs",
    "ffsl",
    "ffsll",
    "fls",
    "flsl",
    "flsll",
    "free",
    "htonl",
    "htons",
    "isascii",
    "isdigit",
    "labs",
    "llabs",
    "malloc",
    "memalign",
    "memccpy",
    "memchr",
    "memcmp",
    "memcpy",
    "memmove",
    "mempcpy",
    "memrchr",
    "memset",
    "ntohl",
    "ntohs",
    "putchar",
    "puts",
    "qsort",
    "realloc",
    "reallocarray",
    "stpcpy",
    "stpncpy",
    "strcasecmp",
    "strcat",
    "strchr",
    "strcmp",
    "strcoll",
    "strcpy",
    "strcspn",
    "strdup",
    "strlcat",
    "strlcpy",
    "strlen",
    "strncasecmp",
    "strncat",
    "strncmp",
    "strncpy",
    "strndup",
    "strnlen",
    "strpbrk",
    "strrchr",
    "strspn",
    "strstr",
    "strtol",
    "strtoll",
    "strtoul",
    "strtoull",
    "toascii",
    "valloc",
    "_ZdaPv",
    "_ZdlPv",
    "_Znam",
    "_Znwm",
];

/// `name` is a C library function, or an intrinsic without its `llvm.` prefix and type suffixes.
pub(super) fn conduct_of(name: &str) -> Conduct {
    let param = |spares: Access, withholds: Escapes| ParamConduct {
        spares,
        withholds,
        ..ParamConduct::default()
    };
    let (read, untouched) =
        (param(Access::WRITE, Escapes::all()), param(Access::all(), Escapes::all()));
    let pure = Conduct {
        never: Acts::all() - Acts::SHARE_RESULT - Acts::GO_WRONG,
        spares_arguments: Access::all(),
        spares_hidden: Access::all(),
        spares_other: Access::all(),
        ..Conduct::default()
    };
    let with_params = |params: Vec<ParamConduct>| Conduct {
        spares_arguments: Access::empty(),
        params,
        ..pure.clone()
    };
    match name {
        "malloc" | "calloc" => {
            Conduct { never: Acts::all() - Acts::GO_WRONG, spares_hidden: Access::empty(), ..pure }
        }
        "free" => Conduct {
            never: pure.never - Acts::FREE,
            spares_hidden: Access::empty(),
            ..with_params(vec![param(Access::empty(), Escapes::all())])
        },
        "memcpy" | "memmove" | "memset" | "memcpy.inline" | "memset.inline" => with_params(vec![
            ParamConduct { is_returned: true, ..param(Access::READ, Escapes::all()) },
            read,
        ]),
        "memcmp" | "bcmp" | "strcmp" | "strlen" => {
            Conduct { spares_arguments: Access::WRITE, ..with_params(vec![read; 2]) }
        }
        "printf" | "puts" | "putchar" => Conduct {
            never: Acts::UNWIND | Acts::FREE | Acts::REACH_UP,
            params: vec![read; MAX_PARAMS],
            ..Conduct::default()
        },
        "exit" | "abort" | "trap" | "ubsantrap" => Conduct {
            never: pure.never - Acts::STAY,
            spares_hidden: Access::empty(),
            spares_other: if name == "exit" { Access::empty() } else { Access::all() },
            ..pure
        },
        "lifetime.start" | "lifetime.end" => with_params(vec![untouched; 2]),
        _ => pure,
    }
}
