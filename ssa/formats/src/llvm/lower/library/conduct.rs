//! Describes how each modelled external function behaves.
//!
//! An attribute that claims no more than this, such as `nounwind` on `malloc`, is harmless. One that
//! claims more is noted as unmodelled.

use phizz_ir::{Access, Acts, Conduct, Escapes, ParamConduct};

use crate::llvm::lower::intrinsics::is_masked;

/// How many arguments of `printf` are described. An attribute on a later one is unmodelled.
const MAX_PARAMS: usize = 32;

/// What `restrict` promises of the parameters of `name`, if it copies a string.
pub(super) fn restricted_params(name: &str) -> Vec<ParamConduct> {
    let count = if matches!(name, "strcpy" | "stpcpy" | "strncpy" | "strcat") { 2 } else { 0 };
    vec![ParamConduct { is_exclusive: true, ..ParamConduct::default() }; count]
}

/// `name` is a C library function, or an intrinsic without its `llvm.` prefix and type suffixes.
pub(crate) fn conduct_of(name: &str) -> Conduct {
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
        spares_errno: Access::all(),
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
        "realloc" => {
            Conduct { never: Acts::all() - Acts::GO_WRONG - Acts::FREE, ..conduct_of("free") }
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
        "memcmp" | "bcmp" | "strcmp" | "strncmp" | "strlen" | "strnlen" | "strspn" | "strcspn" => {
            Conduct { spares_arguments: Access::WRITE, ..with_params(vec![read; 2]) }
        }
        "memchr" | "strchr" | "strrchr" | "strpbrk" | "strstr" => {
            let searched = param(Access::WRITE, Escapes::all() - Escapes::RESULT);
            Conduct { spares_arguments: Access::WRITE, ..with_params(vec![searched, read]) }
        }
        "strcpy" | "stpcpy" | "strncpy" | "strcat" => {
            let spares = if name == "strcat" { Access::empty() } else { Access::READ };
            let target = ParamConduct {
                is_returned: name != "stpcpy",
                ..param(spares, Escapes::all() - Escapes::RESULT)
            };
            with_params(
                [target, read].map(|param| ParamConduct { is_exclusive: true, ..param }).into(),
            )
        }
        _ if is_masked(name) => Conduct { never: pure.never, ..Conduct::default() },
        "va_start" | "va_copy" | "va_end" | "stacksave" | "stackrestore" => {
            Conduct { never: pure.never, ..Conduct::default() }
        }
        "printf" | "puts" | "putchar" | "fwrite" => Conduct {
            never: Acts::UNWIND | Acts::FREE | Acts::REACH_UP,
            params: vec![read; MAX_PARAMS],
            ..Conduct::default()
        },
        "exit" | "abort" | "trap" | "ubsantrap" => Conduct {
            never: pure.never - Acts::STAY,
            spares_hidden: Access::empty(),
            spares_other: if name == "exit" { Access::empty() } else { Access::all() },
            spares_errno: if name == "exit" { Access::empty() } else { Access::all() },
            ..pure
        },
        "lifetime.start" | "lifetime.end" => with_params(vec![untouched; 2]),
        _ => pure,
    }
}
