//! Represents one input of a case, which is a call of a function with given arguments.

use std::sync::Arc;

use phizz_formats::bril;
use phizz_interpreter::{Argument, Cell, World};
use phizz_ir::text::parse_number;
use phizz_ir::{FuncId, Module, Type, did_you_mean};

use crate::Language;

/// How much of a global a message shows.
const MAX_BYTES_SHOWN: usize = 32;

/// A function and its arguments. The function is named, since a transform may renumber functions.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Input {
    pub function: Arc<str>,
    /// The type and the bits of each argument. A vector is one argument for each of its lanes.
    pub arguments: Vec<(Type, u128)>,
}

impl Input {
    pub fn new(module: &Module, id: FuncId, arguments: Vec<u128>) -> Input {
        let function = &module.functions[id];
        Input {
            function: function.name.clone(),
            arguments: lanes_of(function.param_types()).into_iter().zip(arguments).collect(),
        }
    }

    /// Reads arguments for the function called `name`.
    pub fn parse(module: &Module, name: &str, arguments: &[&str]) -> Result<Input, String> {
        let id = module.function_named(name).ok_or_else(|| {
            let hint =
                did_you_mean(name, module.functions.values().map(|function| &*function.name));
            format!("there is no function `@{name}`{hint}")
        })?;
        let params = module.functions[id].param_types();
        let types = lanes_of(params.clone());
        if types.len() != arguments.len() {
            let (count, plural) = (types.len(), if types.len() == 1 { "" } else { "s" });
            let has_vectors = params.clone().any(Type::is_vector);
            let lanes = if has_vectors { ", counting each lane" } else { "" };
            let params: Vec<String> = params.map(|ty| ty.to_string()).collect();
            return Err(format!(
                "@{name}({}) takes {count} argument{plural}{lanes}, not {}",
                params.join(", "),
                arguments.len()
            ));
        }
        let bits = types.into_iter().zip(arguments).map(|(ty, text)| parse_value(ty, text));
        Ok(Input::new(module, id, bits.collect::<Result<_, _>>()?))
    }

    /// The function, if `module` still has one with this name and these parameters.
    pub fn callee(&self, module: &Module) -> Option<FuncId> {
        let types = self.arguments.iter().map(|&(ty, _)| ty);
        module
            .function_named(&self.function)
            .filter(|&id| module.functions[id].param_types().flat_map(Type::lanes).eq(types))
    }

    pub fn bits(&self) -> Vec<u128> {
        self.arguments.iter().map(|&(_, bits)| bits).collect()
    }

    /// The arguments as they are written for a program in `language`.
    pub fn arguments_in(&self, language: Language) -> Vec<String> {
        let write = if language.is_bril() { bril::argument } else { Type::format };
        self.arguments.iter().map(|&(ty, bits)| write(ty, bits)).collect()
    }

    /// The same call in a translated module, whose parameters may have wider types.
    pub fn translated(&self, module: &Module) -> Option<(FuncId, Input)> {
        let id = module.function_named(&self.function).filter(|&id| {
            lanes_of(module.functions[id].param_types()).len() == self.arguments.len()
        })?;
        Some((id, Input::new(module, id, self.bits())))
    }

    /// The arguments as text that gives back the same bits. Integers are signed.
    pub fn shown_arguments(&self) -> Vec<String> {
        self.arguments.iter().map(|&(ty, bits)| ty.format(bits)).collect()
    }

    /// The arguments as text, as `world` passes them.
    pub fn arguments_given(&self, world: &World) -> Vec<String> {
        let shown = |(&(ty, _), &value): (&(Type, u128), &Argument)| world.show(Cell { ty, value });
        self.arguments.iter().zip(&world.arguments).map(shown).collect()
    }

    /// Describes the call, including the arguments and the contents of globals that `world` gives it.
    pub fn shown_in(&self, world: &World) -> String {
        let call = format!("@{}({})", self.function, self.arguments_given(world).join(", "));
        let holds = |(name, bytes): (&Arc<str>, &Vec<u8>)| {
            let shown: Vec<String> =
                bytes.iter().take(MAX_BYTES_SHOWN).map(|byte| format!("{byte:02x}")).collect();
            format!(
                "@{name} starts with the bytes {}{}",
                shown.join(" "),
                if bytes.len() > shown.len() { " …" } else { "" }
            )
        };
        let globals: Vec<String> = world.globals.iter().map(holds).collect();
        if globals.is_empty() { call } else { format!("where {}, {call}", globals.join(" and ")) }
    }
}

impl std::fmt::Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "@{}({})", self.function, self.shown_arguments().join(", "))
    }
}

/// The types in which a caller outside the module passes or receives values of `types`.
pub fn lanes_of(types: impl IntoIterator<Item = Type>) -> Vec<Type> {
    types.into_iter().flat_map(Type::lanes).collect()
}

pub(crate) fn parse_value(ty: Type, text: &str) -> Result<u128, String> {
    let (negative, magnitude) = match (ty, text) {
        (Type::Ptr, "null" | "0") | (Type::I1, "false") => (false, 0),
        (Type::Ptr, _) => {
            return Err(format!(
                "the only pointer that can be passed from outside is `null`, not `{text}`"
            ));
        }
        (Type::I1, "true") => (false, 1),
        (Type::Float(_), _) => {
            return ty.parse(text).ok_or_else(|| {
                format!("`{text}` is not an {ty}: write a decimal number, `inf`, `nan`, or its bits after `0x`")
            });
        }
        _ => parse_number(text)
            .ok_or_else(|| format!("`{text}` is not a whole number of up to 128 bits"))?,
    };
    ty.from_number(negative, magnitude).ok_or_else(|| format!("{text} does not fit in {ty}"))
}
