//! Lists the names that LLVM knows from the C and C++ libraries, and from its own runtime.

use std::sync::LazyLock;

use phizz_ir::Familiarity;
use rustc_hash::FxHashMap;

/// Functions on integers, strings and memory. LLVM takes their meaning from their name, even where a
/// module defines them.
const BUILT_IN: &str = "\
    _ZdaPv _ZdlPv _Znam _Znwm abort abs aligned_alloc atoi atol atoll bcmp bcopy bzero calloc exit \
    ffs ffsl ffsll fls flsl flsll free htonl htons isascii isdigit labs llabs malloc memalign \
    memccpy memchr memcmp memcpy memmove mempcpy memrchr memset ntohl ntohs posix_memalign putchar \
    puts pvalloc qsort realloc reallocarray reallocf stpcpy stpncpy strcasecmp strcat strchr \
    strcmp strcoll strcpy strcspn strdup strlcat strlcpy strlen strncasecmp strncat strncmp \
    strncpy strndup strnlen strpbrk strrchr strspn strstr strtol strtoll strtoul strtoull strxfrm \
    toascii valloc wcslen";

/// Other functions whose results passes may work out.
const COMPUTED: &str = "\
    atof kmpc_alloc_shared kmpc_free_shared memset_pattern16 memset_pattern4 memset_pattern8 \
    nvvm_reflect sincospi_stret sincospif_stret siprintf small_sprintf snprintf sprintf strtod \
    strtof strtold vec_calloc vec_free vec_malloc vec_realloc vsnprintf vsprintf";

/// Each of these also has forms that end in `f` and `l`.
const MATHEMATICAL: &str = "\
    acos acosh asin asinh atan atan2 atanh cabs cbrt ceil copysign cos cosh cospi erf exp exp10 \
    exp2 expm1 fabs fdim floor fmax fmaximum_num fmin fminimum_num fmod frexp hypot ilogb ldexp \
    log log10 log1p log2 logb modf nan nearbyint nextafter nexttoward pow remainder remquo rint \
    round roundeven scalbln scalbn sin sincos sinh sinpi sqrt tan tanh tgamma trunc";

/// Functions that passes only give attributes to, or exchange for each other.
const EFFECTS: &str = "\
    _Exit _IO_getc _IO_putc _ZSt9terminatev access atexit atomic_load atomic_store chmod chown \
    clearerr closedir ctermid cxa_atexit cxa_guard_abort cxa_guard_acquire cxa_guard_release \
    cxa_throw execl execle execlp execv execvP execve execvp execvpe fclose fdopen feof ferror \
    fflush fgetc fgetpos fgets fileno fiprintf flockfile fopen fork fprintf fputc fputs fread \
    fscanf fseek fseeko fsetpos fstat fstatvfs ftell ftello ftrylockfile funlockfile fwrite getc \
    getchar getenv getitimer getlogin_r getpwnam gets gettimeofday iprintf isoc99_scanf \
    isoc99_sscanf lchown lstat mkdir mktime open opendir pclose perror popen pread printf putc \
    putchar puts pwrite read readlink realpath remove rename rewind rmdir scanf setbuf setitimer \
    setvbuf small_fprintf small_printf sscanf stat statvfs strtok strtok_r system times tmpfile \
    uname ungetc unlink unsetenv utime utimes vfprintf vfscanf vprintf vscanf vsscanf write";

/// How the names of the many forms of C++'s `new` and `delete` start.
const NEW_AND_DELETE: [&str; 9] =
    ["_Znw", "_Zna", "_Zdl", "_Zda", "??2@", "??3@", "??_U@", "??_V@", "__size_returning_new"];

/// How the names in LLVM's own runtime start, such as those of its profiler. Passes know which of their calls are needless.
const OWN_RUNTIME: &str = "__llvm_";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    BuiltIn,
    Computed,
    Mathematical,
    Effects,
}

static FAMILIES: LazyLock<FxHashMap<&str, Family>> = LazyLock::new(|| {
    let lists = [
        (EFFECTS, Family::Effects),
        (MATHEMATICAL, Family::Mathematical),
        (COMPUTED, Family::Computed),
        (BUILT_IN, Family::BuiltIn),
    ];
    lists
        .into_iter()
        .flat_map(|(list, family)| list.split(' ').map(move |name| (name, family)))
        .collect()
});

pub(crate) fn is_built_in(name: &str) -> bool {
    FAMILIES.get(name) == Some(&Family::BuiltIn)
}

pub(crate) fn familiarity(name: &str) -> Familiarity {
    // Variants such as `__memcpy_chk` and `fopen64` are treated as the plain function is.
    let plain = name.strip_prefix("__").unwrap_or(name);
    let plain = ["_chk", "_finite", "_unlocked", "64"]
        .iter()
        .find_map(|end| plain.strip_suffix(end))
        .unwrap_or(plain);
    let is_mathematical = |stem: &str| FAMILIES.get(stem) == Some(&Family::Mathematical);
    match FAMILIES.get(plain) {
        Some(Family::Effects) => Familiarity::Effects,
        Some(_) => Familiarity::Results,
        None if plain.strip_suffix(['f', 'l']).is_some_and(is_mathematical) => Familiarity::Results,
        None if NEW_AND_DELETE.iter().any(|start| name.starts_with(start)) => Familiarity::Results,
        None if name.starts_with(OWN_RUNTIME) => Familiarity::Effects,
        None => Familiarity::None,
    }
}
