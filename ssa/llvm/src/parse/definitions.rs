//! Parses the definitions that a module consists of.

use phizz_ir::SourceError;

use super::types::starts_type;
use super::values::starts_expression;
use super::{Kind, Parsed, Parser};
use crate::{
    Block, Function, Global, GlobalKind, Linkage, MetadataDefinition, Name, Operand, Parameter,
    Place, Type, UseOrder, Value,
};

/// The number that the next unnamed thing gets.
#[derive(Default)]
pub(super) struct Counter(u32);

impl Counter {
    /// Returns the name of a definition, whose text may have none.
    pub(super) fn define(&mut self, name: Option<Name>, place: Place) -> Parsed<Name> {
        let number = match name {
            Some(Name::Named(text)) if !text.is_empty() => return Ok(Name::Named(text)),
            Some(Name::Numbered(number)) => number,
            _ => self.0,
        };
        if number < self.0 {
            let message = format!("numbers must rise, so this must be {} or more", self.0);
            return Err(SourceError::new(&place.span(), message));
        }
        self.0 = number + 1;
        Ok(Name::Numbered(number))
    }
}

fn redefined(what: std::fmt::Arguments<'_>, place: Place) -> SourceError {
    SourceError::new(&place.span(), format!("there already is a `{what}`"))
}

impl Parser<'_> {
    pub(super) fn definitions(&mut self) -> Parsed<()> {
        let mut symbols = Counter::default();
        loop {
            match (self.peek().kind, self.keyword()) {
                (Kind::End, _) => return Ok(()),
                (Kind::Global, _) => self.global_definition(&mut symbols)?,
                (_, "define" | "declare") => self.function(&mut symbols)?,
                (Kind::Local, _) => self.type_definition()?,
                (_, "!") => self.metadata_definition()?,
                _ => self.other_definition()?,
            }
        }
    }

    fn other_definition(&mut self) -> Parsed<()> {
        let start = self.peek().place;
        match (self.peek().kind, self.keyword()) {
            (Kind::Comdat, _) => {
                let name = self.before("=", |parser| parser.name(Kind::Comdat, "a `$name`"))?;
                let kind = self.after("comdat", Self::word)?;
                self.module.comdats.insert(name, kind);
            }
            (Kind::Metadata, _) => {
                let name = self.before("=", Self::metadata_name)?;
                self.expect("!")?;
                let nodes = self.after("{", |parser| parser.list("}", Self::metadata))?;
                self.module.named_metadata.push((name, nodes));
            }
            (Kind::Summary, _) => {
                self.before("=", |parser| parser.number_of::<u32>(Kind::Summary))?;
                self.text(Kind::Label, "the kind of a summary entry")?;
                if self.eat("(") {
                    _ = self.list(")", Self::item)?
                } else {
                    _ = self.word()?
                }
                self.module.summary.push(self.source[self.since(start).span()].to_owned());
            }
            _ if self.eat("source_filename") => {
                self.module.source_filename = Some(self.after("=", Self::string)?)
            }
            _ if self.eat("target") => {
                let is_triple = self.eat("triple");
                if !is_triple {
                    self.expect("datalayout")?;
                }
                let stated = Some((self.after("=", Self::string)?, self.since(start)));
                *if is_triple { &mut self.module.triple } else { &mut self.module.data_layout } =
                    stated;
            }
            _ if self.eat("module") => {
                let line = self.after("asm", Self::string)?;
                self.module.assembly.push(line);
            }
            _ if self.eat("attributes") => {
                let id = self.before("=", |parser| parser.number_of(Kind::Hash))?;
                self.expect("{")?;
                let attributes = self.before("}", Self::trailing_attributes)?;
                self.module.attribute_groups.entry(id).or_default().extend(attributes);
            }
            (_, "uselistorder" | "uselistorder_bb") => {
                let order = self.use_order()?;
                self.module.use_orders.push(order);
            }
            _ => return Err(self.expected("a function, a global or a type")),
        }
        Ok(())
    }

    fn type_definition(&mut self) -> Parsed<()> {
        let (place, name) = (self.peek().place, self.before("=", Self::local)?);
        self.expect("type")?;
        let ty = if self.eat("opaque") { None } else { Some(self.ty()?) };
        match self.module.types.insert(name.clone(), ty) {
            Some(Some(_)) => Err(redefined(format_args!("%{name}"), place)),
            _ => Ok(()),
        }
    }

    fn metadata_definition(&mut self) -> Parsed<()> {
        let start = self.next().place;
        let id = self.before("=", Self::number)?;
        let (is_distinct, node) = (self.eat("distinct"), self.metadata()?);
        let place = self.since(start);
        match self.module.metadata.insert(id, MetadataDefinition { is_distinct, node, place }) {
            Some(_) => Err(redefined(format_args!("!{id}"), place)),
            None => Ok(()),
        }
    }

    fn linkage(&mut self) -> Option<Linkage> {
        Linkage::from_keyword(self.keyword()).inspect(|_| _ = self.next())
    }

    fn global_definition(&mut self, symbols: &mut Counter) -> Parsed<()> {
        let start = self.peek().place;
        let name = symbols.define(Some(self.before("=", Self::global)?), start)?;
        let (linkage_place, linkage) = (self.peek().place, self.linkage());
        let ends = |word: &str| GlobalKind::from_keyword(word).is_some() || starts_type(word);
        let leading = self.keywords(ends)?;
        let kind = GlobalKind::from_keyword(self.keyword());
        let kind = kind.ok_or_else(|| self.expected("`global` or `constant`"))?;
        let ty = self.after(kind.keyword(), Self::ty)?;
        let value = match (kind, linkage) {
            (GlobalKind::Alias | GlobalKind::IFunc, _) => Some(self.after(",", Self::aliasee)?),
            (_, Some(Linkage::External | Linkage::ExternWeak)) => None,
            _ => Some(self.value_of(ty.clone())?),
        };
        let (mut properties, mut attachments) = (Vec::new(), self.attachments_after_commas()?);
        while self.eat(",") {
            properties.push(self.keyword_attribute()?);
            attachments.extend(self.attachments_after_commas()?);
        }
        let trailing = self.trailing_attributes()?;
        self.module.globals.push(Global {
            name,
            linkage: linkage.unwrap_or(Linkage::External),
            linkage_place,
            leading,
            kind,
            ty,
            value,
            properties,
            attachments,
            trailing,
            place: self.since(start),
        });
        Ok(())
    }

    fn aliasee(&mut self) -> Parsed<Operand> {
        if starts_expression(self.keyword()) { self.value_of(Type::PTR) } else { self.operand() }
    }

    fn function(&mut self, symbols: &mut Counter) -> Parsed<()> {
        let (start, is_defined) = (self.peek().place, self.next().text == "define");
        let mut attachments = self.function_attachments()?;
        let linkage_place = self.peek().place;
        let linkage = self.linkage().unwrap_or(Linkage::External);
        let (leading, result) = (self.leading_attributes()?, self.ty()?);
        let (name_place, name) = (self.peek().place, self.global()?);
        let name = symbols.define(Some(name), name_place)?;
        let mut locals = Counter::default();
        let (parameters, is_variadic) =
            self.variadic_list(|parser| parser.parameter(&mut locals))?;
        let trailing = self.trailing_attributes()?;
        let place = self.since(start);
        let (mut blocks, mut use_orders) = (Vec::new(), Vec::new());
        if is_defined {
            attachments.extend(self.before("{", Self::function_attachments)?);
            while blocks.is_empty() || !matches!(self.keyword(), "}" | "uselistorder") {
                blocks.push(self.block(&mut locals)?);
            }
            while self.keyword() == "uselistorder" {
                use_orders.push(self.use_order()?);
            }
            self.expect("}")?;
        }
        self.module.functions.push(Function {
            name,
            linkage,
            linkage_place,
            leading,
            result,
            parameters,
            is_variadic,
            trailing,
            attachments,
            blocks,
            use_orders,
            place,
        });
        Ok(())
    }

    fn parameter(&mut self, locals: &mut Counter) -> Parsed<Parameter> {
        let (ty, attributes) = (self.ty()?, self.parameter_attributes()?);
        let place = self.peek().place;
        let name = (self.peek().kind == Kind::Local).then(|| self.local()).transpose()?;
        Ok(Parameter { ty, attributes, name: locals.define(name, place)? })
    }

    fn block(&mut self, locals: &mut Counter) -> Parsed<Block> {
        let (place, is_labelled) = (self.peek().place, self.peek().kind == Kind::Label);
        let label = is_labelled.then(|| self.name(Kind::Label, "a label")).transpose()?;
        let mut block = Block { name: locals.define(label, place)?, instructions: Vec::new() };
        while !block.instructions.last().is_some_and(|last| last.op.is_terminator()) {
            if self.peek().kind == Kind::Label || self.keyword() == "}" {
                return Err(self.expected("a terminator such as `br` or `ret`"));
            }
            block.instructions.push(self.instruction(locals)?);
        }
        Ok(block)
    }

    fn use_order(&mut self) -> Parsed<UseOrder> {
        let operand = match self.next().text {
            "uselistorder_bb" => {
                let (function, block) = (self.global()?, self.after(",", Self::local)?);
                Operand::new(Type::Label, Value::BlockAddress { function, block })
            }
            _ => self.operand()?,
        };
        self.expect(",")?;
        let indices = self.after("{", |parser| parser.list("}", Self::number))?;
        Ok(UseOrder { operand, indices })
    }
}
