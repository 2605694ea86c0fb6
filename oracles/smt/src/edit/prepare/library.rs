//! States what the C standard and POSIX promise of some library functions, which LLVM writes into their declarations.
//!
//! The original may be assumed to promise the same. What a stream holds inside counts as hidden state.

use phizz_ir::{Access, Acts, Conduct, Escapes, Familiarity, Function, ParamConduct, Type};

/// Each function has a letter for each parameter, and a last one for the result if that is a new object.
///
/// | | |
/// |---|---|
/// | `n` | a number |
/// | `p` | a pointer that it may keep |
/// | `r`, `w`, `u` | one that it only reads through, only writes through, or uses in any way, and does not keep |
/// | `R`, `W` | the same, and `restrict` too |
/// | `s`, `t` | one that it reads or writes through, and may point its result into |
/// | `>` | a new object |
const STREAMS: &str = "\
    clearerr:u feof:u fflush:u fgetc:u fgets:tnu fileno:u flockfile:u fopen:rr> fopen64:rr> \
    fprintf:ur fputc:nu fputs:ru fread:wnnu fseek:unn fseeko:unn ftell:u ftello:u funlockfile:u fwrite:rnnu getc:u \
    getc_unlocked:u perror:r printf:r putc:nu puts:r remove:r rename:rr rewind:u setvbuf:upnn snprintf:WnR sprintf:WR \
    sscanf:rr __isoc99_sscanf:rr tmpfile:> tmpfile64:> ungetc:nu vfprintf:urp vsnprintf:unrp";
/// These work on files, and are otherwise like those above.
const FILES: &str = "\
    access:rn chmod:rn chown:rnn fdopen:nr> fstat:nu getchar: lchown:rnn lstat:ru mkdir:rn opendir:r> popen:rr> \
    readlink:run rmdir:r stat:ru unlink:r utime:rr utimes:rr";
/// These free a stream.
const CLOSERS: &str = "closedir:u fclose:u pclose:u";
/// These only look at a stream.
const INDICATORS: &str = "ferror:u";
/// A thread may be cancelled in these, and so they may unwind.
const SYSTEM_CALLS: &str = "open:rn open64:rn read:nun system:r write:nrn";
/// These return, and use no memory but their arguments'.
const STRINGS: &str = "memchr:snn strcspn:rr strnlen:rn strpbrk:sr strrchr:sn strspn:rr strstr:sr";
/// These return, and also read the environment or the locale.
const LOOKUPS: &str = "atoi:r atol:r getenv:r strcasecmp:rr strcoll:rr strncasecmp:rrn";
/// These return, and may use any memory.
const CONVERSIONS: &str =
    "mktime:u strtod:su strtof:su strtol:sun strtoll:sun strtoul:sun strtoull:sun";
/// These return, and use no memory but `errno`.
const MATHEMATICS: &str = "\
    acos:n acosf:n acosh:n asin:n asinf:n asinh:n atan:n atan2:nn atan2f:nn atanf:n atanh:n cbrt:n cos:n cosf:n \
    cosh:n exp:n exp2:n exp2f:n expf:n expm1:n fmod:nn fmodf:nn hypot:nn ldexp:nn ldexpf:nn log:n log10:n log10f:n \
    log1p:n log2:n log2f:n logf:n pow:nn powf:nn remainder:nn sin:n sinf:n sinh:n sqrt:n sqrtf:n tan:n tanf:n tanh:n";
/// These return, and only write through their argument.
const SPLITTERS: &str = "frexp:nw frexpf:nw modf:nw modff:nw";
const ALLOCATORS: &str = "calloc:nn> malloc:n>";
const RELEASERS: &str = "free:u realloc:un>";

/// What `declared` promises by its name, if it has the parameters that go with that.
pub(super) fn standard_conduct(declared: &Function) -> Option<Conduct> {
    (declared.notes.is_declared && declared.notes.familiarity != Familiarity::None).then_some(())?;
    let (plain, none, all) = (Acts::FREE | Acts::UNWIND, Access::empty(), Access::all());
    let returns = plain | Acts::STAY | Acts::SPIN | Acts::RECURSE;
    let groups = [
        (STREAMS, plain | Acts::BE_VAGUE, [none; 4]),
        (FILES, plain | Acts::BE_VAGUE, [none; 4]),
        (CLOSERS, Acts::UNWIND | Acts::BE_VAGUE, [none; 4]),
        (SYSTEM_CALLS, Acts::FREE | Acts::BE_VAGUE, [none; 4]),
        (STRINGS, returns, [Access::WRITE, all, all, all]),
        (LOOKUPS, returns | Acts::BE_VAGUE, [Access::WRITE; 4]),
        (CONVERSIONS, returns | Acts::BE_VAGUE, [none; 4]),
        (INDICATORS, plain | Acts::BE_VAGUE, [Access::WRITE; 4]),
        (MATHEMATICS, returns | Acts::SYNCHRONIZE, [all, all, all, Access::READ]),
        (SPLITTERS, returns | Acts::SYNCHRONIZE, [Access::READ, all, all, all]),
        (ALLOCATORS, returns | Acts::BE_VAGUE, [all, none, all, all]),
        (RELEASERS, returns - Acts::FREE, [none, none, all, all]),
    ];
    groups.into_iter().find_map(
        |(list, mut never, [spares_arguments, spares_hidden, spares_other, spares_errno])| {
            let letters = list
                .split(' ')
                .find_map(|entry| entry.strip_prefix(&*declared.name)?.strip_prefix(':'))?;
            never.set(Acts::SHARE_RESULT, letters.ends_with('>'));
            let letters = letters.trim_end_matches('>').chars();
            let pointers = declared.param_types().map(|ty| ty == Type::Ptr);
            pointers.eq(letters.clone().map(|letter| letter != 'n')).then_some(())?;
            let params = letters.map(param).collect();
            Some(Conduct {
                never,
                spares_arguments,
                spares_hidden,
                spares_other,
                spares_errno,
                params,
                ..Conduct::default()
            })
        },
    )
}

fn param(letter: char) -> ParamConduct {
    let (spares, withholds) = match letter.to_ascii_lowercase() {
        'r' => (Access::WRITE, Escapes::all()),
        'w' => (Access::READ, Escapes::all()),
        'u' => (Access::empty(), Escapes::all()),
        's' => (Access::WRITE, Escapes::empty()),
        't' => (Access::READ, Escapes::empty()),
        _ => Default::default(),
    };
    ParamConduct {
        spares,
        withholds,
        is_exclusive: letter.is_uppercase(),
        ..ParamConduct::default()
    }
}
