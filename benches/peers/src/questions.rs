//! The benchmarks of joins, ancestors and look-ups by value, done with other libraries. `spaces_workloads::questions`
//! describes the scenarios.
//!
//! The scenarios share two components. `Amount` is a port's fee, a node's theme or an entity's weight, and `Sum` is a
//! ship's debt or a node's tally.

pub(crate) mod hecs {
    use ahash::HashMap;
    use hecs::{Entity, World};
    use spaces_workloads::Trial;
    use spaces_workloads::questions::{self, Question, Registry};

    struct NetId(u64);
    struct Amount(u32);

    #[derive(Default)]
    struct Server {
        world: World,
        by_id: HashMap<u64, Entity>,
    }

    pub(crate) fn trials(question: Question, entities: usize) -> Vec<Trial> {
        match question {
            Question::Lookup => questions::looking_up::<Server>(entities).into(),
            _ => Vec::new(),
        }
    }

    impl Registry for Server {
        type Handle = Entity;

        fn enrol(&mut self, id: u64, weight: u32) -> Entity {
            let entity = self.world.spawn((NetId(id), Amount(weight)));
            self.by_id.insert(id, entity);
            entity
        }

        fn renumber(&mut self, entity: Entity, id: u64) {
            let own = self.world.query_one_mut::<&mut NetId>(entity).unwrap();
            self.by_id.remove(&std::mem::replace(&mut own.0, id));
            self.by_id.insert(id, entity);
        }

        fn weigh(&mut self, ids: &[u64]) -> u64 {
            let weights = self.world.view_mut::<&Amount>();
            ids.iter().map(|id| u64::from(weights.get(self.by_id[id]).unwrap().0)).sum()
        }

        fn weigh_in_two_passes(&mut self, ids: &[u64]) -> u64 {
            let found = Vec::from_iter(ids.iter().map(|id| self.by_id[id]));
            let weights = self.world.view_mut::<&Amount>();
            found.into_iter().map(|entity| u64::from(weights.get(entity).unwrap().0)).sum()
        }
    }
}

pub(crate) mod bevy {
    use ahash::HashMap;
    use bevy_ecs::prelude::{Component, DetectChangesMut, Entity, Query, With, World};
    use bevy_ecs::system::SystemState;
    use spaces_workloads::Trial;
    use spaces_workloads::questions::{self, Harbour, Question, Registry};

    #[derive(Component)]
    #[relationship(relationship_target = Docked)]
    struct DockedAt(Entity);
    #[derive(Component)]
    #[relationship_target(relationship = DockedAt)]
    struct Docked(Vec<Entity>);
    /// A plain handle with no reverse index. It dangles when its target is despawned.
    #[derive(Component)]
    struct PointsAt(Entity);
    #[derive(Component)]
    struct OwnedBy(Entity);
    #[derive(Component)]
    struct Hostile;
    #[derive(Component)]
    struct Amount(u32);
    #[derive(Component)]
    struct Sum(u32);
    #[derive(Component)]
    struct NetId(u64);

    pub(crate) fn trials(question: Question, entities: usize) -> Vec<Trial> {
        match question {
            Question::OneHop | Question::TwoHops => vec![
                questions::joining(Sea::<DockedAt>::new(), question, entities),
                questions::joining(Sea::<PointsAt>::new(), question, entities)
                    .aside("plain handles"),
            ],
            Question::Ancestor => Vec::new(),
            Question::Lookup => questions::looking_up::<Server>(entities).into(),
        }
    }

    /// How a ship refers to its port.
    trait Mooring: Component {
        fn at(port: Entity) -> Self;
        fn port(&self) -> Entity;
        fn dock(world: &mut World, ship: Entity, port: Entity);
    }

    impl Mooring for DockedAt {
        fn at(port: Entity) -> Self {
            Self(port)
        }

        fn port(&self) -> Entity {
            self.0
        }

        fn dock(world: &mut World, ship: Entity, port: Entity) {
            world.entity_mut(ship).insert(Self(port));
        }
    }

    impl Mooring for PointsAt {
        fn at(port: Entity) -> Self {
            Self(port)
        }

        fn port(&self) -> Entity {
            self.0
        }

        fn dock(world: &mut World, ship: Entity, port: Entity) {
            world.get_mut::<Self>(ship).unwrap().bypass_change_detection().0 = port;
        }
    }

    type Queries<M> = (
        Query<'static, 'static, (&'static mut Sum, &'static M)>,
        Query<'static, 'static, &'static Amount>,
        Query<'static, 'static, (&'static Amount, &'static OwnedBy)>,
        Query<'static, 'static, (), With<Hostile>>,
    );

    struct Sea<M: Mooring> {
        queries: SystemState<Queries<M>>,
        world: World,
    }

    impl<M: Mooring> Sea<M> {
        fn new() -> Self {
            let mut world = World::new();
            Self { queries: SystemState::new(&mut world), world }
        }
    }

    impl<M: Mooring> Harbour for Sea<M> {
        type Handle = Entity;

        fn owner(&mut self, is_hostile: bool) -> Entity {
            if is_hostile { self.world.spawn(Hostile).id() } else { self.world.spawn_empty().id() }
        }

        fn port(&mut self, fee: u32, owner: Entity) -> Entity {
            self.world.spawn((Amount(fee), OwnedBy(owner))).id()
        }

        fn ship(&mut self, port: Entity) -> Entity {
            self.world.spawn((Sum(0), M::at(port))).id()
        }

        fn dock(&mut self, ship: Entity, port: Entity) {
            M::dock(&mut self.world, ship, port);
        }

        fn charge(&mut self, question: Question) {
            let (mut ships, fees, ports, hostile) = self.queries.get_mut(&mut self.world).unwrap();
            let add = |debt: &mut Sum, fee: &Amount| debt.0 = debt.0.wrapping_add(fee.0);
            if question == Question::OneHop {
                return ships.iter_mut().for_each(|(mut debt, mooring)| {
                    if let Ok(fee) = fees.get(mooring.port()) {
                        add(debt.bypass_change_detection(), fee);
                    }
                });
            }
            ships.iter_mut().for_each(|(mut debt, mooring)| {
                if let Ok((fee, owner)) = ports.get(mooring.port())
                    && hostile.contains(owner.0)
                {
                    add(debt.bypass_change_detection(), fee);
                }
            });
        }

        fn debt(&mut self, ship: Entity) -> u32 {
            self.world.get::<Sum>(ship).unwrap().0
        }
    }

    #[derive(Default)]
    struct Server {
        world: World,
        by_id: HashMap<u64, Entity>,
    }

    impl Registry for Server {
        type Handle = Entity;

        fn enrol(&mut self, id: u64, weight: u32) -> Entity {
            let entity = self.world.spawn((NetId(id), Amount(weight))).id();
            self.by_id.insert(id, entity);
            entity
        }

        fn renumber(&mut self, entity: Entity, id: u64) {
            let mut own = self.world.get_mut::<NetId>(entity).unwrap();
            self.by_id.remove(&std::mem::replace(&mut own.bypass_change_detection().0, id));
            self.by_id.insert(id, entity);
        }

        fn weigh(&mut self, ids: &[u64]) -> u64 {
            let mut state = self.world.query::<&Amount>();
            let weights = state.query(&self.world);
            ids.iter().map(|id| u64::from(weights.get(self.by_id[id]).unwrap().0)).sum()
        }

        fn weigh_in_two_passes(&mut self, ids: &[u64]) -> u64 {
            let found = Vec::from_iter(ids.iter().map(|id| self.by_id[id]));
            let mut state = self.world.query::<&Amount>();
            let weights = state.query(&self.world);
            found.into_iter().map(|entity| u64::from(weights.get(entity).unwrap().0)).sum()
        }
    }
}

pub(crate) mod flecs {
    use flecs_ecs::prelude::*;
    use spaces_workloads::Trial;
    use spaces_workloads::questions::{self, Forest, Harbour, Question};

    #[derive(Component)]
    struct DockedAt;
    #[derive(Component)]
    struct OwnedBy;
    #[derive(Component)]
    struct Hostile;
    #[derive(Component)]
    struct Amount(u32);
    #[derive(Component)]
    struct Sum(u32);

    /// How a query gets from a table of ships to their port.
    #[derive(Clone, Copy, PartialEq)]
    enum Way {
        /// The query traverses the relationship, and flecs caches where the port's fee is.
        Up,
        /// The port is a variable of the query.
        Variable,
        /// flecs caches only the matching tables, and the loop looks up each table's port itself.
        ByHand,
    }

    pub(crate) fn trials(question: Question, entities: usize) -> Vec<Trial> {
        let joining = |way| questions::joining(Game::sea(way, question), question, entities);
        match question {
            Question::OneHop => [Way::Up, Way::Variable, Way::ByHand].map(joining).into(),
            Question::TwoHops => [Way::Variable, Way::ByHand].map(joining).into(),
            Question::Ancestor => vec![questions::inheriting(Game::forest(), entities)],
            Question::Lookup => Vec::new(),
        }
    }

    /// The fields are in this order so that the query is dropped before its world.
    struct Game {
        query: Query<()>,
        way: Way,
        world: World,
    }

    impl Game {
        fn sea(way: Way, question: Question) -> Self {
            let world = World::new();
            let docked_at = world.component::<DockedAt>().add(flecs::Exclusive::ID);
            let mut query = world.query::<()>();
            query.with(Sum::id()).set_inout().set_cached();
            match way {
                Way::Up => {
                    docked_at.add(flecs::Traversable::ID);
                    query.with(Amount::id()).set_in().up_id(DockedAt::id());
                }
                Way::Variable => {
                    query
                        .with(Amount::id())
                        .set_in()
                        .set_src("$port")
                        .with((DockedAt::id(), "$port"));
                    if question == Question::TwoHops {
                        query.with((OwnedBy::id(), "$owner")).set_src("$port");
                        query.with(Hostile::id()).set_src("$owner");
                    }
                }
                Way::ByHand => _ = query.with((DockedAt::id(), flecs::Wildcard::ID)),
            }
            let query = query.build();
            Self { query, way, world }
        }

        fn forest() -> Self {
            let world = World::new();
            let mut query = world.query::<()>();
            let query = query
                .with(Sum::id())
                .set_inout()
                .with(Amount::id())
                .set_in()
                .parent()
                .set_cached()
                .build();
            Self { query, way: Way::Up, world }
        }

        /// Adds to each sum the amount that `amount_for` gives for its table, if any.
        fn add(&self, amount_for: impl Fn(&TableIter<true, ()>) -> Option<u32>) {
            self.query.run(|mut table| {
                while table.next() {
                    let Some(amount) = amount_for(&table) else { continue };
                    let mut sums = table.field_mut::<Sum>(0);
                    sums.as_mut_slice()
                        .iter_mut()
                        .for_each(|sum| sum.0 = sum.0.wrapping_add(amount));
                }
            });
        }
    }

    impl Harbour for Game {
        type Handle = Entity;

        fn owner(&mut self, is_hostile: bool) -> Entity {
            let owner = self.world.entity();
            if is_hostile { owner.add(Hostile::id()).id() } else { owner.id() }
        }

        fn port(&mut self, fee: u32, owner: Entity) -> Entity {
            self.world.entity().set(Amount(fee)).add((OwnedBy::id(), owner)).id()
        }

        fn ship(&mut self, port: Entity) -> Entity {
            self.world.entity().set(Sum(0)).add((DockedAt::id(), port)).id()
        }

        fn dock(&mut self, ship: Entity, port: Entity) {
            self.world.entity_from_id(ship).add((DockedAt::id(), port));
        }

        fn charge(&mut self, question: Question) {
            if self.way != Way::ByHand {
                return self.inherit();
            }
            self.add(|table| {
                let pair = table.pair(1);
                let port = pair.second_id();
                let is_hostile = |owner: EntityView<'_>| owner.has(Hostile::id());
                let pays = question == Question::OneHop
                    || port.target(OwnedBy::id(), 0).is_some_and(is_hostile);
                pays.then(|| port.get::<&Amount>(|fee| fee.0))
            });
        }

        fn debt(&mut self, ship: Entity) -> u32 {
            self.world.entity_from_id(ship).get::<&Sum>(|sum| sum.0)
        }
    }

    impl Forest for Game {
        type Handle = Entity;

        fn node(&mut self, parent: Option<Entity>, theme: Option<u32>) -> Entity {
            let node = self.world.entity().set(Sum(0));
            if let Some(theme) = theme {
                node.set(Amount(theme));
            }
            parent.map_or(node, |parent| node.child_of(parent)).id()
        }

        fn inherit(&mut self) {
            self.add(|table| {
                let amounts = table.field::<Amount>(1);
                Some(amounts[0].0)
            });
        }

        fn tally(&mut self, node: Entity) -> u32 {
            self.debt(node)
        }
    }
}
