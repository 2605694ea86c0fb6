//! A module and its definitions.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::{
    Attachment, Attribute, FunctionType, Instruction, Metadata, MetadataDefinition, Name, Operand,
    Place, Text, Type,
};

/// `to_string` prints it.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub source_filename: Option<Text>,
    pub data_layout: Option<(Text, Place)>,
    pub triple: Option<(Text, Place)>,
    /// The lines of `module asm`.
    pub assembly: Vec<Text>,
    /// An opaque type has no definition.
    pub types: IndexMap<Name, Option<Type>>,
    /// Each comdat's selection kind.
    pub comdats: IndexMap<Name, Text>,
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
    pub use_orders: Vec<UseOrder>,
    pub attribute_groups: BTreeMap<u32, Vec<Attribute>>,
    pub named_metadata: Vec<(Text, Vec<Metadata>)>,
    pub metadata: BTreeMap<u32, MetadataDefinition>,
    /// The entries of a ThinLTO summary, as they were written.
    pub summary: Vec<String>,
    /// Whether pointers are written `T*`, as before LLVM 15.
    pub has_typed_pointers: bool,
}

keywords! {
    Linkage {
        External "external", ExternWeak "extern_weak", Private "private", Internal "internal",
        AvailableExternally "available_externally", LinkOnce "linkonce", LinkOnceOdr "linkonce_odr",
        Weak "weak", WeakOdr "weak_odr", Common "common", Appending "appending",
    }
}

/// A global variable, an alias or an ifunc.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: Name,
    pub linkage: Linkage,
    /// The place of the word that gives the linkage, if there is one.
    pub linkage_place: Place,
    /// The words after the linkage, such as `hidden` and `unnamed_addr`.
    pub leading: Vec<Attribute>,
    pub kind: GlobalKind,
    pub ty: Type,
    /// The initializer, the aliasee or the resolver. A declaration has none.
    pub value: Option<Operand>,
    /// What follows after commas, such as `align 4`.
    pub properties: Vec<Attribute>,
    pub attachments: Vec<Attachment>,
    pub trailing: Vec<Attribute>,
    pub place: Place,
}

keywords! {
    GlobalKind { Variable "global", Constant "constant", Alias "alias", IFunc "ifunc" }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Name,
    pub linkage: Linkage,
    /// The place of the word that gives the linkage, if there is one.
    pub linkage_place: Place,
    /// What comes between the linkage and the type: visibility, convention and the result's attributes.
    pub leading: Vec<Attribute>,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
    /// What comes after the parameters: function attributes, `section`, `personality` and their like.
    pub trailing: Vec<Attribute>,
    pub attachments: Vec<Attachment>,
    /// A declaration has none.
    pub blocks: Vec<Block>,
    pub use_orders: Vec<UseOrder>,
    /// The place of the header.
    pub place: Place,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: Vec<Attribute>,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub name: Name,
    /// The last is the terminator.
    pub instructions: Vec<Instruction>,
}

/// A `uselistorder` directive. One whose operand is a block address with the type `label` is a
/// `uselistorder_bb`. An edit that adds or removes a use must remove the directive.
#[derive(Clone, Debug)]
pub struct UseOrder {
    pub operand: Operand,
    pub indices: Vec<u64>,
}

impl Module {
    pub fn function(&self, name: &Name) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == *name)
    }

    /// The definition of a named type. Any other type, an opaque one too, is returned as it is.
    pub fn resolve<'a>(&'a self, mut ty: &'a Type) -> &'a Type {
        // The bound ends a cycle of names.
        for _ in 0..self.types.len() {
            match ty {
                Type::Named(name) if let Some(Some(defined)) = self.types.get(name) => ty = defined,
                _ => break,
            }
        }
        ty
    }

    /// The attributes in `list`, with each group replaced by its members.
    pub fn expand<'a>(&'a self, list: &'a [Attribute]) -> impl Iterator<Item = &'a Attribute> {
        list.iter().flat_map(|attribute| match attribute {
            Attribute::Group(id) => self.attribute_groups.get(id).map_or(&[][..], Vec::as_slice),
            _ => std::slice::from_ref(attribute),
        })
    }

    /// The node that `metadata` refers to, or else `metadata` itself.
    pub fn node<'a>(&'a self, metadata: &'a Metadata) -> &'a Metadata {
        match metadata {
            Metadata::Reference(id) if let Some(definition) = self.metadata.get(id) => {
                &definition.node
            }
            _ => metadata,
        }
    }
}

impl Function {
    pub fn declaration(name: Name, ty: FunctionType) -> Function {
        let parameter = |(ty, number): (Type, u32)| Parameter {
            ty,
            attributes: Vec::new(),
            name: Name::Numbered(number),
        };
        let (leading, trailing, attachments, blocks, use_orders) = Default::default();
        Function {
            name,
            linkage: Linkage::External,
            linkage_place: Place::default(),
            result: ty.result,
            parameters: ty.parameters.into_iter().zip(0..).map(parameter).collect(),
            is_variadic: ty.is_variadic,
            place: Place::default(),
            leading,
            trailing,
            attachments,
            blocks,
            use_orders,
        }
    }

    pub fn is_declaration(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn ty(&self) -> FunctionType {
        let parameters = self.parameters.iter().map(|parameter| parameter.ty.clone()).collect();
        FunctionType { result: self.result.clone(), parameters, is_variadic: self.is_variadic }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }
}

impl Block {
    /// Deletes the instructions that `keep` rejects. Their debug records go to the next one that stays.
    pub fn retain(&mut self, mut keep: impl FnMut(&mut Instruction) -> bool) {
        let mut orphans = Vec::new();
        self.instructions.retain_mut(|instruction| {
            let stays = keep(instruction);
            if !stays || !orphans.is_empty() {
                orphans.append(&mut instruction.records);
            }
            if stays && !orphans.is_empty() {
                instruction.records = std::mem::take(&mut orphans);
            }
            stays
        });
    }

    pub fn successors(&self) -> Vec<&Name> {
        self.instructions.last().map_or_else(Vec::new, |last| last.op.successors())
    }
}
